"""From stored blocks and streams to HTML, for the live page, the reloaded page and the admin alike.

A transcript is a list of items, one for each message. An item is a list of parts: sibling
elements, which are the unit in which tabs are updated.
"""
