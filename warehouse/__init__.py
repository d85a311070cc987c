"""All storage: tables, migrations, queries, readers, exports and validation."""
