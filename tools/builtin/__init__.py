"""The tools that ship with Tooltrail, one file a family."""
