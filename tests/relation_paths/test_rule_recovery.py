import numpy as np
import pytest

import kbtext
from kbtext.errors import InvalidArgumentError
from tests.reference import enumerate_walks


def create_synthetic_facts():
    """Six relations that each flip a bit of an entity's group, and two that rules imply."""
    rng = np.random.default_rng(0)
    base_facts = np.array(
        [(h, r, (h % 64 ^ 2**r) + 64 * rng.integers(4)) for r in range(6) for h in range(256)]
    )
    facts = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in base_facts]
    for relation, path in {"short": [0, 3], "long": [4, 6, 8]}.items():
        walks = [walk for walk in enumerate_walks(base_facts, path) if rng.random() < 0.9]
        facts += [(f"e{walk[0]}", relation, f"e{walk[-1]}") for walk in walks]
    return facts


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["complex", "modele-x"])
def test_rules_recovers_synthetic_rules(scorer):
    run = kbtext.fit(
        dataset=create_synthetic_facts(), scorer=scorer, dim=32, epochs=60, patience=99
    )
    formulas = {
        "short": "r0(a, b) ∧ r1(c, b) ⇒ short(a, c)",
        "long": "r2(a, b) ∧ r3(b, c) ∧ r4(c, d) ⇒ long(a, d)",
    }
    for length, (relation, formula) in enumerate(formulas.items(), 2):
        # The embeddings may propose only a tenth of the paths of that length.
        for options in {"nearest": 16**length // 10}, {"method": "counting"}:
            rules = run.rules(relation, lengths=[length], **options)
            assert next(x for x in rules if relation not in str(x.body)).formula == formula

    settings = run.settings.model_copy(update={"scorer": "ntn"})
    with pytest.raises(InvalidArgumentError, match=r"ntn.* cannot compose.*--method counting"):
        kbtext.Run(settings, run.data, run.artifacts).rules()
