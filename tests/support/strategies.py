"""Inputs for property-based tests."""

from hypothesis import strategies as st

TEXT_PIECES = st.sampled_from(
    [*"-–—/\n .,&'<>+#©ﬁ\u00ad\u0301İ🙂\0\ud800", "<i>", "&amp;", "non", "graph", "Cuts", "6", "a"]
)
messy_text = st.lists(TEXT_PIECES | st.text(max_size=3), max_size=30).map("".join)
