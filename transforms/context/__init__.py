"""What was in a session's context at each model call, how large it was, and what it cost."""

from ctxfold.transforms.context.parts import Category, Context, Drop, Item, Span, Step
from ctxfold.transforms.context.tracking import track_context

__all__ = ["Category", "Context", "Drop", "Item", "Span", "Step", "track_context"]
