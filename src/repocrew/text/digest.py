"""Short, stable keys. They are stored, so the recipe must never change."""

import hashlib
import json


def digest(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:20]
