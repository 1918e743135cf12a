"""Word, Excel and PowerPoint files as text. This runs in a child process: see chatapp.files.office_process.

It is apart from `media`, so that the child needn't load the image libraries.
"""
