def scale(logits: list[float], temperature: float) -> list[float]:
    return [logit / max(temperature, 1e-6) for logit in logits]
