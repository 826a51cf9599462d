"""The only part with state: it stores items, keeps discovery level with them, and learns what people say.

in         arrivals, admission          a checked batch, and each id stored once
events     edits, teaching, undo        plan a change of labels; `events` learns and commits it
the model  snapshot, fitting, refit     one immutable version, and how the next is made
out        discover/, queries/          groups and alerts; answers that change nothing
"""
