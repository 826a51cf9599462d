from openworld.errors import OpenWorldError


def missing_extra(feature: str, extra: str) -> OpenWorldError:
    return OpenWorldError(
        f"{feature} needs the {extra!r} extra. In a checkout run: pip install '.[{extra}]'; "
        f"otherwise: pip install 'openworld[{extra}] @ git+REPOSITORY_URL'."
    )
