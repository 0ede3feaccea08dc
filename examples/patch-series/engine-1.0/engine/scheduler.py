def admit(waiting: list[int], budget: int) -> list[int]:
    batch = []
    for tokens in waiting:
        if tokens > budget:
            break
        batch.append(tokens)
        budget -= tokens
    return batch
