"""The one reader of users' data and objects: nested containers, tables and attributes."""
