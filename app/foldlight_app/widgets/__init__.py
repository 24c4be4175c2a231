"""The pieces that panels are built from: layouts, tables, pages of text, dialogs and styles."""
