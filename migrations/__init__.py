"""Alembic migrations. They ship in the wheel, and `lowfold serve` applies them."""
