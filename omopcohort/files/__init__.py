"""Users' tables in, spreadsheets out, and writes that are whole or absent."""
