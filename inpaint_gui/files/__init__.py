"""Reading and writing pictures and masks. No Qt and no torch here."""
