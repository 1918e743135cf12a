"""Word, Excel and PowerPoint files as text. `documents.office_file` runs `conversion` in a child process."""
