"""Users' tables, in delimited text or workbooks: designs, gauge histories and measured records."""
