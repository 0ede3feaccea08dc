def load(model: dict[str, float], weights: dict[str, float]) -> int:
    loaded = 0
    for name, value in weights.items():
        model[name] = value
        loaded += 1
    return loaded
