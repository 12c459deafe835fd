"""Where views go: Parquet snapshots, DuckDB, the terminal, the report and exports."""
