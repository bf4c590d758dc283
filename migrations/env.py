"""Runs the migrations on the connection that the monitor hands over, inside its transaction."""

from alembic import context

from monitor.store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
