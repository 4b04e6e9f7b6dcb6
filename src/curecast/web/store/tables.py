"""The schema as it stands, which is whatever the files in migrations/ build."""

from sqlalchemy import MetaData, NullPool, create_engine

from curecast.web.store.database import migrate

metadata = MetaData()
with create_engine("sqlite://", poolclass=NullPool).begin() as _blank:
    migrate(_blank)
    metadata.reflect(_blank)

batches = metadata.tables["batches"]
"""`facts` holds the register's columns in SI; SQLite copies those that are searched into columns.
`named` is false if the file gave no name. `revision` is its, or its specimens', last change."""
specimens, catalogue = metadata.tables["specimens"], metadata.tables["catalogue"]
changes = metadata.tables["changes"]
"""`touched` is "batches", "catalogue" or "". A `fixed` change cannot be undone."""
spans, edits = metadata.tables["spans"], metadata.tables["edits"]
shelf = metadata.tables["shelf"]
"""Rows whose adding was undone."""
imports, uploads = metadata.tables["imports"], metadata.tables["uploads"]
"""A draft has `uploads` and no `confirmed_at`. `fields` are what its `headers` were read as."""
models, model_files = metadata.tables["models"], metadata.tables["model_files"]
forecasts = metadata.tables["forecasts"]
"""The first forecast that was made of each revision of a batch. It outlasts an undo."""
