"""Files on their way to Claude and to the user: uploads, pictures, PDFs, Office files, tables and outputs."""
