"""What a run says of the pool of experts."""

from __future__ import annotations

from prizma.learner.model import Model


def ran_out(model: Model) -> bool:
    """Whether a lasting change found no room. Centres make room for it, in an expert that never stops learning."""
    return model.pool_full and not (model.config.centres and model.settings()["mastery_rows"] == 0)


def pool_facts(model: Model) -> list[tuple[str, str]]:
    config, short = model.config, ran_out(model)
    used = f"{model.experts_in_use()} of {config.experts}"
    if config.centres and config.experts == config.classes:
        used += f", one for each class, with up to {config.centres} centres"
    facts = [("Experts used", used + ", and the pool ran out" * short)]
    if model.pool_full and not short:
        facts.append(("Drift", "some class's rows changed for a while or for good, and its expert went on learning"))
    return facts
