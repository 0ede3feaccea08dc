def admit(waiting: list[int], budget: int) -> list[int]:
    """Takes requests in their order of arrival."""
    batch: list[int] = []
    for tokens in waiting:
        if tokens > budget:
            break
        batch.append(tokens)
        budget -= tokens
    return batch
