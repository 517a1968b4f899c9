"""Our kinds as pydantic models. The CRDs and the API reference are generated from them."""
