"""The only part with state: it stores items, keeps discovery level with them, and learns what people say."""
