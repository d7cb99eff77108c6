//! What a dbt project is: its files, settings, nodes and artifacts.
