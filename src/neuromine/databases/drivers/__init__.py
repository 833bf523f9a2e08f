"""The databases that SQLAlchemy connects to. Each module lists how its engine differs."""
