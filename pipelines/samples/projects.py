"""Three invented projects, and the text of their files."""

import functools
import random
from typing import NamedTuple


class Project(NamedTuple):
    """`files` gives each path's length in lines, the most often read first."""

    name: str
    language: str
    nouns: tuple[str, ...]
    tasks: tuple[str, ...]
    files: tuple[tuple[str, int], ...]

    @property
    def root(self) -> str:
        return f"/home/dev/src/{self.name}"

    @property
    def remote(self) -> str:
        return f"git@git.example.com:{self.name}.git"


PROJECTS = (
    Project(
        "billing-api",
        "python",
        ("invoice", "refund", "ledger", "coupon", "payment", "plan", "credit", "webhook"),
        (
            "Refunds on a prorated invoice are off by one cent. Find out why and fix it",
            "Make webhook delivery retry with backoff instead of failing once",
            "Add an idempotency key to the create-payment endpoint",
            "Coupons apply twice when a plan changes mid-cycle. Fix that",
            "The monthly ledger export times out on large accounts. Speed it up",
            "Support credit notes in a second currency",
            "Tax is rounded per line but should be rounded per invoice",
            "Move the overdue reminders out of the request path",
            "Return 409 rather than 500 when two refunds race",
            "Split the invoice builder so that drafts can be previewed",
        ),
        (
            ("billing/invoices.py", 780),
            ("billing/models.py", 520),
            ("tests/test_invoices.py", 610),
            ("billing/payments/gateway.py", 340),
            ("billing/api/routes.py", 430),
            ("billing/payments/refunds.py", 210),
            ("billing/ledger.py", 290),
            ("billing/tax.py", 150),
            ("tests/conftest.py", 120),
            ("billing/api/webhooks.py", 180),
            ("billing/coupons.py", 110),
            ("tests/test_refunds.py", 260),
            ("billing/settings.py", 60),
            ("billing/jobs/reminders.py", 90),
        ),
    ),
    Project(
        "storefront",
        "typescript",
        ("cart", "product", "order", "address", "variant", "filter", "price", "basket"),
        (
            "The cart badge shows a stale count after checkout. Fix it",
            "Keep the search filters in the URL so that the back button works",
            "Validate the delivery address before the payment step",
            "Product images shift the layout while they load. Stop that",
            "Let a signed-out visitor keep their cart after signing in",
            "Show sold-out variants as disabled instead of hiding them",
            "Paginate the order history",
            "Prices flash in the wrong currency on first render",
        ),
        (
            ("src/checkout/Checkout.tsx", 690),
            ("src/cart/store.ts", 380),
            ("src/api/client.ts", 450),
            ("src/cart/store.test.ts", 320),
            ("src/catalog/ProductPage.tsx", 300),
            ("src/api/types.ts", 240),
            ("src/catalog/filters.ts", 170),
            ("src/checkout/address.ts", 130),
            ("src/account/Orders.tsx", 160),
            ("src/money.ts", 70),
            ("src/routes.tsx", 80),
        ),
    ),
    Project(
        "jobqueue",
        "go",
        ("job", "lease", "worker", "shard", "retry", "batch", "deadline", "queue"),
        (
            "A job runs twice when its lease expires during a deploy. Fix the race",
            "Drain the workers on SIGTERM before exiting",
            "Add a dead-letter queue for jobs that fail five times",
            "One busy shard starves the others. Make the scheduler fair",
            "Expose queue depth and oldest job age as metrics",
            "Batch the acknowledgements to cut database round trips",
        ),
        (
            ("internal/scheduler/scheduler.go", 720),
            ("internal/store/postgres.go", 480),
            ("internal/scheduler/scheduler_test.go", 540),
            ("internal/worker/pool.go", 260),
            ("internal/worker/lease.go", 170),
            ("cmd/jobqueue/main.go", 140),
            ("internal/store/store.go", 90),
            ("internal/metrics/metrics.go", 110),
        ),
    ),
)

VERBS = ("load", "apply", "build", "check", "merge", "resolve", "update", "settle", "find", "split")

# For each language: a function's first line, the lines of its body, and its end.
_CODE = {
    "python": (
        "def {verb}_{noun}(db: Database, {other}_id: int) -> {Noun}:",
        (
            "    {noun} = db.{verb}_{noun}({other}_id, limit={number})",
            "    if {noun}.{other} is None:\n        raise Missing{Noun}({other}_id)",
            "    for {noun} in {other}.{noun}s:\n        total += {verb}_{other}({noun})",
            '    log.debug("{verb} {noun} %s", {other}.id)',
            "    # The {other} may have changed since the {noun} was loaded.",
            "    {other}s = sorted({noun}.{other}s, key=by_date)[:{number}]",
        ),
        "    return {noun}\n\n",
    ),
    "typescript": (
        "export async function {verb}{Noun}({other}Id: string): Promise<{Noun}> {{",
        (
            "  const {noun} = await api.{verb}{Noun}({other}Id, {{ limit: {number} }});",
            "  if (!{noun}.{other}) {{\n    throw new Missing{Noun}({other}Id);\n  }}",
            "  const {other}s = {noun}.{other}s.filter((item) => item.count > {number});",
            '  dispatch({{ type: "{noun}/{verb}", {other} }});',
            "  // The {other} can be stale until the {noun} has loaded.",
        ),
        "  return {noun};\n}}\n",
    ),
    "go": (
        "func (s *Service) {verb}{Noun}(ctx context.Context, {other}ID int64) error {{",
        (
            "\t{noun}, err := s.store.{verb}{Noun}(ctx, {other}ID, {number})",
            '\tif err != nil {{\n\t\treturn fmt.Errorf("{verb} {noun}: %w", err)\n\t}}',
            "\tfor _, {noun} := range {other}.{Noun}s {{\n\t\ts.{verb}({noun})\n\t}}",
            "\ts.mu.Lock()\n\ts.{noun}s[{other}ID] = {noun}\n\ts.mu.Unlock()",
            "\t// Another {other} may hold the {noun} until it times out.",
        ),
        "\treturn nil\n}}\n",
    ),
}


def fill(template: str, project: Project, rng: random.Random) -> str:
    """A template with the project's own words in it."""
    noun, other = rng.choice(project.nouns), rng.choice(project.nouns)
    verb, number = rng.choice(VERBS), rng.randrange(2, 500)
    return template.format(noun=noun, Noun=noun.title(), other=other, verb=verb, number=number)


@functools.cache
def source_lines(project: Project, path: str) -> tuple[str, ...]:
    """A file as every session first finds it."""
    rng = random.Random(f"{project.name}/{path}")
    opening, body, closing = _CODE[project.language]
    length = dict(project.files)[path]
    lines: list[str] = []
    while len(lines) < length:
        for template in (opening, *rng.choices(body, k=rng.randint(3, 12)), closing):
            lines += fill(template, project, rng).split("\n")
    return tuple(lines[:length])
