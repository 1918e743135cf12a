"""The API's side of Tooltrail. Nothing here knows Django."""
