def fee(total):
    """Shipping costs 5, and is free from 50."""
    return 0 if total > 50 else 5
