def scale(logits: list[float], temperature: float) -> list[float]:
    return [logit / temperature for logit in logits]
