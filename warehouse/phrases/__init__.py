"""Sites, their glossaries and their phrase indexes."""
