"""The database: connections, transactions, migrations and chunked blobs."""
