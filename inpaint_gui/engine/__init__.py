"""From a request to its fills. No Qt here."""
