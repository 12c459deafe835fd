"""What importers share. A file passes through these in order.

1. Bytes to records. `inputs` finds and opens files, `splitting` cuts them into JSON texts, and
   `source` decodes those, with `repair` for the broken ones.
2. Records to meaning, which is each importer's job. `fields` and `times` take values out, `origins`
   names events that forks copy, and `known_tools` says what well-known tools set out to do.
3. Meaning to events. The importer tells a `draft` of messages, calls and their `actions`.
   `reducing` turns text into sizes and digests. `tools` works out what each call did, with `shell`
   for command lines.
"""
