"""The significance tests find real differences, and seldom claim one that is not there."""

from dataclasses import replace

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from tamis.errors import UserError
from tamis.evaluation import bootstrap
from tamis.evaluation.bootstrap import holm, paired_bootstrap
from tamis.evaluation.clusters import find_clusters, sum_by_cluster
from tamis.evaluation.effects import Estimate
from tamis.evaluation.metric import Outputs, all_metrics, count_lines
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE
from tamis.experiments.scored import Scored
from tamis.experiments.study.analysis import Measured, analyse
from tamis.experiments.study.findings import findings, verdict_of
from tamis.experiments.study.grid import BASELINE, Contrast, Grid, NamedArms
from tests.support.toy import natural_pairs

SENTENCES = 100
GRID = Grid({"filter": ["loose", "strict"], "size": ["tiny", "small"]}, {}, seeds=3)


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)


def as_counts(values):
    """Return counts whose bits per byte are the mean of these values."""
    return np.column_stack([values, np.ones(len(values))])


def test_counts_add_up_to_sacrebleus_scores():
    references = [source for source, _ in natural_pairs(50)]
    outputs = [" ".join(text.split()[1:]) for text in references]
    counts = count_lines(Outputs((), references, outputs, "en"), all_metrics())
    assert [metric.score(lines) for metric, lines in counts.items()] == [
        sacrebleu.corpus_bleu(outputs, [references]).score,
        sacrebleu.corpus_chrf(outputs, [references]).score,
    ]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=30))
def test_swapping_the_systems_mirrors_the_result(pairs):
    a, b = (as_counts(side) for side in zip(*pairs, strict=True))
    there, back = paired_bootstrap(BITS_PER_BYTE, a, b), paired_bootstrap(BITS_PER_BYTE, b, a)
    assert (there.delta, there.low, there.p) == pytest.approx((-back.delta, -back.high, back.p))
    same = paired_bootstrap(BITS_PER_BYTE, a, a)
    assert (same.delta, same.low, same.high, same.p) == (0, 0, 0, 1)


def test_a_few_sentences_prove_nothing():
    a = np.zeros(SENTENCES)
    for differing, is_significant in ((5, False), (8, True)):
        b = np.where(np.arange(SENTENCES) < differing, 1.0, 0.0)
        difference = paired_bootstrap(BITS_PER_BYTE, as_counts(a), as_counts(b))
        assert difference.is_significant == is_significant


def test_the_bootstrap_claims_a_false_difference_one_time_in_twenty():
    random = np.random.default_rng(0)
    systems = random.normal(size=(500, 1, SENTENCES)) * 3 + random.normal(size=(500, 2, SENTENCES))
    claims = [
        paired_bootstrap(BITS_PER_BYTE, *map(as_counts, pair)).is_significant for pair in systems
    ]
    assert 0.03 <= np.mean(claims) <= 0.08


def simulated(random, of_seed, of_arm, of_run, effects=(0, 0, 0, 0), grid=GRID):
    """Return made-up runs for each arm of a grid, with these true effects and three noises.

    `of_seed` moves all sentences of a run alike. `of_arm` differs by sentence but is shared by an
    arm's runs, and `of_run` differs by both. Each noise is given as the standard deviation that it
    causes in a whole test set's score.
    """
    per_sentence = SENTENCES**0.5
    difficulty = random.normal(30, 20, SENTENCES)
    runs = {}
    for arm, effect in zip(grid.arms, effects, strict=True):
        suited = difficulty + effect + random.normal(0, of_arm * per_sentence, SENTENCES)
        runs[arm] = []
        for seed in range(grid.seeds):
            values = suited + random.normal(0, of_seed)
            values += random.normal(0, of_run * per_sentence, SENTENCES)
            scored = Scored("one set", {BITS_PER_BYTE: as_counts(values)})
            runs[arm].append(Measured(scored, scored, f"{arm} {seed}"))
    return runs


def effects_of(runs, grid=GRID):
    """Return the estimate of each effect that a study of these runs reports."""
    return [effect.main for effect in analyse(grid, runs).effects]


@pytest.mark.parametrize("noises", [(0.3, 0.2, 0.35), (1.0, 0.2, 0.1), (0.1, 0.5, 0.2)])
def test_one_study_in_twenty_claims_an_effect_that_is_not_there(noises):
    random = np.random.default_rng(1)
    studies = [effects_of(simulated(random, *noises)) for _ in range(400)]
    claims = [any(estimate.is_significant for estimate in study) for study in studies]
    assert 0.02 <= np.mean(claims) <= 0.08


def test_an_effect_of_the_detectable_size_is_found_four_times_in_five():
    random = np.random.default_rng(2)
    noises = (0.3, 0.2, 0.35)
    size = np.mean([effects_of(simulated(random, *noises))[0].detectable for _ in range(40)])
    studies = [effects_of(simulated(random, *noises, (0, 0, size, size))) for _ in range(150)]
    assert 0.7 <= np.mean([study[0].is_significant for study in studies]) <= 0.9


def test_effects_and_the_interaction_are_the_differences_of_means():
    runs = simulated(np.random.default_rng(3), 0.01, 0, 0, effects=(0, 1, 2, 7))
    assert [estimate.value for estimate in effects_of(runs)] == pytest.approx([4, 3, 4], abs=0.05)
    assert analyse(GRID, runs).winner == ("loose", "tiny")  # fewer bits are better


def test_the_winner_is_chosen_on_valid():
    runs = simulated(np.random.default_rng(4), 0.01, 0, 0, effects=(0, 1, 2, 3))
    on_valid = simulated(np.random.default_rng(4), 0.01, 0, 0, effects=(3, 2, 1, 0))
    mixed = {
        arm: [
            replace(run, valid=other.valid)
            for run, other in zip(repeats, on_valid[arm], strict=True)
        ]
        for arm, repeats in runs.items()
    }
    assert analyse(GRID, mixed).winner == ("strict", "small")


def test_arms_that_share_their_models_are_compared_model_by_model():
    grid = Grid({"beam": ["1", "5"]}, {}, seeds=3)
    greedy = simulated(np.random.default_rng(5), 2.0, 0, 0.3, (0, 0), grid)["1",]

    def improved(run):
        counts = run.test.counts[BITS_PER_BYTE] + [-0.1, 0]
        counts[:, 0] += np.random.default_rng(6).normal(0, 0.1, SENTENCES)
        return replace(run, test=Scored("one set", {BITS_PER_BYTE: counts}))

    [effect] = effects_of({("1",): greedy, ("5",): list(map(improved, greedy))}, grid)
    assert effect.is_significant


def test_failed_runs_and_other_test_sets_limit_what_is_measured():
    runs = simulated(np.random.default_rng(7), 0.3, 0.2, 0.3)
    runs["loose", "tiny"][1] = None
    assert [estimate.seeds for estimate in effects_of(runs)] == [2, 2, 2]
    for arm in (("loose", "small"), ("strict", "small")):
        runs[arm] = [replace(run, test=replace(run.test, fingerprint="other")) for run in runs[arm]]
    [(contrast, why)] = analyse(GRID, runs).untestable
    assert contrast.label == "size: tiny → small"
    assert "different test sets" in why
    runs["loose", "tiny"] = [None] * 3
    assert effects_of(runs) == []


def test_more_seeds_help_only_until_the_test_set_is_the_limit():
    estimate = Estimate(0.0, seeds=3, seed_variance=1.0, sentence_variance=0.01, sentences=1000)
    needed = estimate.seeds_to_detect(1.0)
    assert replace(estimate, seeds=needed).detectable <= 1.0
    assert replace(estimate, seeds=needed - 1).detectable > 1.0
    assert estimate.seeds_to_detect(0.25) is None


@given(st.lists(st.integers(2, 4), min_size=1, max_size=3))
def test_every_contrast_is_blind_to_a_constant(sizes):
    grid = Grid({f"f{n}": list("abcd"[:size]) for n, size in enumerate(sizes)}, {}, 1)
    for contrast in grid.contrasts():
        weights = list(contrast.weights.values())
        assert sum(weights) == pytest.approx(0)
        assert sum(map(abs, weights)) == pytest.approx(4 if contrast.kind == "interaction" else 2)


def test_a_grid_reads_what_dvc_reads():
    grid = Grid.parse(["a.b=1,2", "c='my v1','my v2'", "d=[x,y]", "seed=1,2"], seeds=3)
    assert grid.factors == {"a.b": ["1", "2"], "c": ["'my v1'", "'my v2'"], "seed": ["1", "2"]}
    assert grid.constants == {"d": "[x,y]"}
    assert [grid.seeds_of(arm, 9) for arm in grid.arms[:2]] == [[1, 3, 5], [2, 4, 6]]
    for bad in (
        ["a"],
        ["a=é,è"],
        ["a=1,1"],
        ["a=1", "a=2"],
        ["a=range(0,9999999999)"],
        ["seed=x,y"],
    ):
        with pytest.raises(UserError):
            Grid.parse(bad, 3)


def test_a_small_test_set_claims_no_more_than_a_large_one():
    grid = Grid({"order": ["3", "5"]}, {}, seeds=2)
    random = np.random.default_rng(8)

    def study(blocks):
        runs = {}
        for arm in grid.arms:
            scored = Scored("one set", {BITS_PER_BYTE: as_counts(random.normal(size=blocks))})
            runs[arm] = [Measured(scored, scored, arm[0])] * 2
        return effects_of(runs, grid)

    assert study(9) == []
    assert 0.02 < np.mean([study(10)[0].is_significant for _ in range(500)]) < 0.08


def test_a_factor_that_changed_nothing_is_not_called_useless():
    grid = Grid({"passes": ["12", "24"]}, {}, seeds=3)
    runs = simulated(np.random.default_rng(9), 0.3, 0.2, 0.3, (0, 0), grid)
    [(_, why)] = analyse(grid, {**runs, ("24",): runs["12",]}).untestable
    assert "changed no score at all" in why


@pytest.mark.parametrize("repeats", [2, 5, "uneven"])
def test_repeated_sentences_are_one_piece_of_evidence(repeats):
    random = np.random.default_rng(0)
    sentences = [source for source, _ in natural_pairs(SENTENCES)]
    if repeats == "uneven":
        repeats = random.geometric(0.3, SENTENCES)
    rows = np.repeat(range(SENTENCES), repeats)
    clusters = find_clusters([[f"{sentences[row]} {n}" for n, row in enumerate(rows)]])
    claims = [
        paired_bootstrap(
            BITS_PER_BYTE, *(sum_by_cluster(as_counts(side[rows]), clusters) for side in pair)
        )
        for pair in random.normal(size=(500, 2, SENTENCES))
    ]
    assert 0.02 <= np.mean([claim.is_significant for claim in claims]) <= 0.07


def test_a_study_gains_nothing_from_repeating_its_sentences():
    runs = simulated(np.random.default_rng(0), 0.1, 0.5, 0.2)
    rows = np.repeat(range(SENTENCES), 4)

    def repeated(run):
        scored = Scored(
            "one set", {BITS_PER_BYTE: run.test.counts[BITS_PER_BYTE][rows]}, clusters=rows
        )
        return replace(run, test=scored)

    again = effects_of({arm: list(map(repeated, seeds)) for arm, seeds in runs.items()})
    assert [estimate.margin for estimate in again] == pytest.approx(
        [estimate.margin for estimate in effects_of(runs)]
    )


def test_clusters_follow_either_side_and_documents_do_not_run_together():
    sources, references = ["a", "b", "A!", "c", "", ""], ["x", "y", "z", "Z", "v", "w"]
    assert find_clusters([sources, references]).tolist() == [0, 1, 0, 0, 2, 3]
    assert find_clusters([list("abacd")], list("11223")).tolist() == [0, 0, 0, 1, 2]


def test_holms_rule_relaxes_only_after_each_claim():
    assert holm([0.04, 0.001, 0.03, 0.011]) == [2, 4, 2, 3]


def ablation(names, kind="ablation"):
    """Return a design in which each named arm is compared with the baseline."""
    contrasts = [Contrast(n, {(n,): 1, (BASELINE,): -1}, kind, n, n) for n in names]
    return NamedArms.of(Grid({}, {}, 3), {name: {} for name in names}, contrasts)


@pytest.mark.parametrize("noises", [(0.3, 0.2, 0.35), (1.0, 0.2, 0.1), (0.1, 0.5, 0.2)])
@pytest.mark.parametrize(("names", "kind"), [("abcde", "ablation"), ("w", "confirmation")])
def test_few_ablations_and_searches_claim_what_is_not_there(noises, names, kind):
    grid = ablation(names, kind)
    random = np.random.default_rng(1)
    nothing = [0] * len(grid.arms)
    studies = [effects_of(simulated(random, *noises, nothing, grid), grid) for _ in range(200)]
    claims = [any(estimate.is_significant for estimate in study) for study in studies]
    assert 0 < np.mean(claims) <= 0.07


def test_a_corpus_is_also_judged_without_its_own_test_pairs():
    grid = ablation("ab")
    origins = ["a", "b"] * (SENTENCES // 2)
    runs = simulated(np.random.default_rng(0), 0.05, 0, 0.05, (0, 0, -3), grid)
    for arm, repeats in runs.items():
        for number, run in enumerate(repeats):
            if arm == ("a",):
                run.test.counts[BITS_PER_BYTE][:, 0] += np.tile([9, -2], SENTENCES // 2)
            test = replace(run.test, origins=origins)
            repeats[number] = replace(run, test=test, parts={o: test.of_origins([o]) for o in "ab"})
    analysis = analyse(grid, runs)
    verdicts = []
    for effect in analysis.effects:
        overall = verdict_of(effect.contrast, effect.main, BITS_PER_BYTE)
        elsewhere = verdict_of(effect.contrast, effect.elsewhere, BITS_PER_BYTE)
        verdicts.append((overall, elsewhere))
    assert verdicts == [("helps", "hurts"), ("hurts", "hurts")]
    assert "On b, though, it hurts" in next(findings(analysis))


@pytest.mark.parametrize(
    ("key", "theirs"),
    [
        ("BLEU", sacrebleu.BLEU()),
        ("chrf++", sacrebleu.CHRF(word_order=2)),
        ("ter", sacrebleu.TER()),
    ],
)
def test_several_references_give_sacrebleus_scores(key, theirs):
    first = [source for source, _ in natural_pairs(30)]
    second = [" ".join(text.split()[2:-1]) for text in first]
    translations = [" ".join(text.split()[1:]) for text in first]
    outputs = Outputs((), first, translations, "en", more_references=[second])
    metric = all_metrics(deciding=key)[0]
    assert metric.score(metric.count(outputs)) == pytest.approx(
        theirs.corpus_score(translations, [first, second]).score
    )
    assert metric.signature(outputs) == str(theirs.get_signature())
