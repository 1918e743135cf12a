"""The three tools, as an admin pastes them into Open WebUI's workspace."""


class Tools:
    async def find_order(self, number: int) -> str:
        """Say where an order is."""
        return f"Order {number} has shipped"

    async def check_stock(self, item: str) -> str:
        """Count an item in stock."""
        return f"7 boxes of {item}"

    async def opening_hours(self, shop: str) -> str:
        """Say when a shop is open."""
        return f"{shop} is open from 9 to 17"
