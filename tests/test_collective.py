"""The default matcher, through the commands that users run."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import DEVICES, ROOT, links_of, plain, stages_of, twin_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import dist_ea
from dist_ea.config import CollectiveSettings
from dist_ea.errors import InputError
from dist_ea.generation import generate
from dist_ea.generation.recipe import Recipe
from dist_ea.generation.writing import write_pair
from dist_ea.graph import Graph, Problem, positions
from dist_ea.matching.collective import CollectiveMatcher
from dist_ea.matching.decision import decide
from dist_ea.matching.scorer import Scorer


def generated(folder, **knobs):
    write_pair(generate(Recipe(**{"entities": 1000, "random_seed": 5, **knobs})), folder)
    return folder


def aligned(pair, out, chosen=None, **files):
    dist_ea.align(
        pair / "source.nt", pair / "target.nt", out=out, settings=chosen or plain(), **files
    )
    return out


def align_texts(folder, suffix, source, target, chosen=None, **files):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{side}{suffix}" for side in ("source", "target")]
    for path, text in zip(paths, (source, target), strict=True):
        path.write_text(text, encoding="utf-8")
    dist_ea.align(*paths, out=folder / "run", settings=chosen or plain(), **files)
    return set(links_of(folder / "run"))


def words(count, seed=0):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("abcdefghiklmnoprstuv"), 9)) for _ in range(count)]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("pair"))


@pytest.mark.parametrize("has_seeds", [False, True])
def test_links_are_right_and_their_confidence_means_what_it_says(pair, tmp_path, has_seeds):
    seeds = pair / "seeds.tsv" if has_seeds else None
    scores = dist_ea.evaluate(aligned(pair, tmp_path, seeds=seeds), pair / "gold.tsv")
    assert scores["f1"] > 0.92
    assert scores["calibration_error"] < 0.05
    assert list(stages_of(tmp_path)) == ["read", "weigh", "match"]
    sources, targets = zip(*links_of(tmp_path), strict=True)
    assert len(set(sources)) == len(set(targets)) == len(sources)


@pytest.mark.parametrize("lacking", [{"values_per_entity": 0}, {"edges_per_entity": 0}])
def test_either_edges_or_values_are_enough(tmp_path, lacking):
    pair = generated(tmp_path / "pair", matched_share=1, **lacking)
    run = aligned(pair, tmp_path / "run", seeds=pair / "seeds.tsv")
    assert dist_ea.evaluate(run, pair / "gold.tsv")["f1"] > 0.7


def test_graphs_with_nothing_in_common_get_next_to_no_links(tmp_path):
    pair = generated(tmp_path / "pair", matched_share=0, near_duplicates=0)
    assert len(links_of(aligned(pair, tmp_path / "run"))) < 50


def test_the_result_depends_on_neither_row_order_nor_threads(pair, tmp_path):
    for name in ("source.nt", "target.nt"):
        lines = (pair / name).read_text().splitlines(keepends=True)
        (tmp_path / name).write_text("".join(reversed(lines)))
    one = aligned(pair, tmp_path / "one", plain(**{"runtime.workers": 1}))
    other = aligned(tmp_path, tmp_path / "other", plain(**{"runtime.workers": 2}))
    again = aligned(pair, tmp_path / "again", plain(**{"runtime.workers": 1}))
    assert links_of(one) == links_of(other)
    for name in ("links.tsv", "schema.tsv", "candidates.parquet"):
        assert (one / name).read_bytes() == (again / name).read_bytes()


def test_ids_in_the_same_order_do_not_tell_namesakes_apart(tmp_path):
    table = "id,name\n" + "".join(f"{i:03},{name}\n" for i, name in enumerate(words(10) * 20))
    assert not align_texts(tmp_path, ".csv", table, table)
    listed = pq.read_table(tmp_path / "run/candidates.parquet").to_pydict()
    own = {s for s, t in zip(listed["source"], listed["target"], strict=True) if s == t}
    # Lists that were cut in the order of the ids would hold the first few of every name.
    assert len(own & {f"{i:03}" for i in range(20)}) < 16


def test_a_new_threshold_moves_the_cut_without_a_new_search(pair, tmp_path):
    usual = set(links_of(aligned(pair, tmp_path)))
    strict = set(links_of(aligned(pair, tmp_path, plain(threshold=0.99))))
    assert stages_of(tmp_path)["weigh"]["reused"]
    assert strict < usual < set(links_of(aligned(pair, tmp_path, plain(threshold=0.05))))


def test_seeds_are_kept_and_known_non_matches_are_never_offered(pair, tmp_path):
    first, second, *others = links_of(aligned(pair, tmp_path / "run"))
    seeds = write_rows(tmp_path / "seeds.tsv", [(first[0], second[1])])
    refused = write_rows(tmp_path / "refused.tsv", others[:50])
    run = aligned(pair, tmp_path / "run", seeds=seeds, non_matches=refused)
    assert (first[0], second[1]) in links_of(run)
    listed = pq.read_table(run / "candidates.parquet").to_pydict()
    assert not {first, second, *others[:50]} & {
        *zip(listed["source"], listed["target"], strict=True)
    }
    assert max(listed["rank"]) == 10
    with pytest.raises(InputError, match="also given as a known link"):
        aligned(pair, tmp_path / "run", seeds=seeds, non_matches=seeds)


def test_many_links_both_duplicates_and_the_default_only_one(tmp_path):
    rows = [f"{i},{a} {b},{c}\n" for i, (a, b, c) in enumerate(np.reshape(words(600), (200, 3)))]
    source = "id,name,city\n" + "".join(rows)
    target = "id,name,city\n" + "".join(f"{row[:-2]}\n" for row in rows)
    target += "".join(f"again{row[:-3]}\n" for row in rows[:20])
    links = align_texts(tmp_path, ".csv", source, target)
    assert len(links) == 200
    more = align_texts(tmp_path, ".csv", source, target, plain(many=True))
    assert links < more == twins(200) | {(str(i), f"again{i}") for i in range(20)}


def test_the_schema_names_relations_inverses_and_attributes(tmp_path):
    sides, _ = twin_rows()
    edges, facts = sides[1]
    sides[1] = [(t, r, h) if r == "t-r0" else (h, r, t) for h, r, t in edges], facts
    files = [
        write_rows(tmp_path / f"{i}.tsv", edges + [(e, a, f'"{v}"') for e, a, v in facts])
        for i, (edges, facts) in enumerate(sides)
    ]
    dist_ea.align(*files, out=tmp_path / "run", settings=plain())
    header, *rows = (
        line.split("\t") for line in (tmp_path / "run/schema.tsv").read_text().splitlines()
    )
    assert header == ["kind", "source", "target", "agreement", "support"]
    assert {tuple(row[:3]) for row in rows if float(row[3]) > 0.4} == {
        ("inverse relation", "s-r0", "t-r0"),
        *(("relation", f"s-r{i}", f"t-r{i}") for i in range(1, 5)),
        *(("attribute", f"s:{name}", f"t:{name}") for name in ("name", "x", "y", "z")),
    }


def test_a_heading_stays_text_in_the_schema(tmp_path):
    table = 'id,"=SUM(1)\tof\nall"\n' + "".join(f"{i},{w}\n" for i, w in enumerate(words(30)))
    align_texts(tmp_path, ".csv", table, table)
    [row] = (tmp_path / "run/schema.tsv").read_text().splitlines()[1:]
    assert row.split("\t")[1:3] == ["'=SUM(1) of all"] * 2


@pytest.mark.parametrize(
    "nested",
    ['s:e{0} s:part [ s:inner [ s:text "{1}" ] ] .', 's:e{0} s:list ( ' + '"a" ' * 20 + '"{1}" ) .',
     '[] s:about s:e{0} ; s:text "{1}" .'],
)  # fmt: skip
def test_values_behind_blank_nodes_count_for_their_owner(tmp_path, nested):
    names = list(enumerate(words(40)))
    source = "@prefix s: <http://s.example/> .\n" + "\n".join(nested.format(*n) for n in names)
    target = "".join(f'<http://t.example/e{i}> <http://t.example/p> "{w}" .\n' for i, w in names)
    assert align_texts(tmp_path, ".ttl", source, target) == {
        (f"http://s.example/e{i}", f"http://t.example/e{i}") for i in range(40)
    }


def test_a_synonym_counts_for_its_owner_and_does_not_take_its_place(tmp_path):
    terms = list(enumerate(np.reshape(words(120), (40, 3))))
    source = "@prefix : <http://s.example/> .\n" + "".join(
        f':e{i} :label "{a} {b}" ; :also :h{i}, :k{i} .\n'
        f':h{i} :label "{b} {a}" . :k{i} :label "{c}" .\n'
        for i, (a, b, c) in terms
    )
    target = "@prefix : <http://t.example/> .\n" + "".join(
        f':e{i} :label "{[c, f"{a} {b}", f"{b} {a}"][i % 3]}" .\n' for i, (a, b, c) in terms
    )
    assert align_texts(tmp_path, ".ttl", source, target) == {
        (f"http://s.example/e{i}", f"http://t.example/e{i}") for i in range(40)
    }


def test_a_shared_iri_starts_the_search_but_a_shared_bare_id_does_not(tmp_path):
    sides, links = twin_rows()

    def files(prefix):
        shared = {end: f"{prefix}{i}" for i, link in enumerate(links[:40]) for end in link}
        return [
            write_rows(tmp_path / f"{i}.tsv", [[shared.get(t, t) for t in edge] for edge in edges])
            for i, (edges, _) in enumerate(sides)
        ]

    dist_ea.align(*files("http://both.example/"), out=tmp_path / "run", settings=plain())
    found = links_of(tmp_path / "run")
    assert sum(source == target for source, target in found) >= 38
    assert len(set(found) & set(links)) > 150
    with pytest.raises(InputError, match="nothing to start from"):
        dist_ea.align(*files("x"), out=tmp_path / "run", settings=plain())


def table_of(rows, headings):
    rows = rows if isinstance(rows, dict) else dict(enumerate(rows))
    return f"id,{headings}\n" + "".join(
        f"{i},{','.join(map(str, row))}\n" for i, row in rows.items()
    )


def twins(count):
    return {(str(i), str(i)) for i in range(count)}


def turtle(side, lines):
    return f"@prefix : <http://{side}.example/> .\n" + "\n".join(lines)


def numbers_of(links):
    return {tuple(link.rsplit("/", 1)[-1] for link in pair) for pair in links}


def test_a_leaf_that_the_other_graph_knows_as_a_thing_is_no_holder(tmp_path):
    names = list(enumerate(np.reshape(words(100), (50, 2))))
    labels = [f':e{i} :label "{a}" . :f{i} :label "{b}" .' for i, (a, b) in names]
    source = turtle("s", labels + [f":e{i} :capital :f{i} ." for i in range(50)])
    target = turtle("t", labels + [f":f{i} :capitalOf :e{i} ." for i in range(50)])
    found = numbers_of(align_texts(tmp_path, ".ttl", source, target))
    assert found == {(f"{kind}{i}",) * 2 for kind in "ef" for i in range(50)}
    airports = [
        f':e{i} :label "{b} Airport" ; :city :f{i} . :f{i} :label "{b}" .' for i, (_, b) in names
    ]
    cities = [f':f{i} :label "{b}" .' for i, (_, b) in names]
    found = numbers_of(align_texts(tmp_path, ".ttl", turtle("s", airports), turtle("t", cities)))
    assert found == {(f"f{i}",) * 2 for i in range(50)}


def test_equal_iris_that_the_values_contradict_are_ignored(tmp_path, capsys):
    source, target = (
        turtle("both", [f':e{(i + shift) % 100} :label "{w}" .' for i, w in enumerate(words(100))])
        for shift in (0, 7)
    )
    found = numbers_of(align_texts(tmp_path, ".ttl", source, target))
    assert found == {(f"e{i}", f"e{(i + 7) % 100}") for i in range(100)}
    assert "seem to mean different things" in capsys.readouterr().err


def test_seeding_every_true_link_does_not_pair_off_the_leftovers(tmp_path):
    rows = [
        (f"{a} {b}", 1950 + i % 50) for i, (a, b) in enumerate(np.reshape(words(1200), (-1, 2)))
    ]
    source = table_of(rows[:550], "name,year")
    target = table_of({i: row for i, row in enumerate(rows) if not 500 <= i < 550}, "name,year")
    seeds = write_rows(tmp_path / "seeds.tsv", twins(500))
    assert len(align_texts(tmp_path, ".csv", source, target, seeds=seeds) - twins(500)) <= 1


@pytest.mark.parametrize(
    "values",
    [
        range(-30, 30),
        [f"{amount} {unit}" for amount in range(1, 21) for unit in ("mg", "g", "kg")],
        ["".join(signs) for signs in itertools.product("+*/!", repeat=3)],
        ["The usual terms apply. " * 20 + word for word in words(60)],
        ["山西", "陕西", "王伟", "汪薇", "李静", "黎晶", "张丽", "章力"],
    ],
    ids=["signs", "units", "symbols", "long", "homophones"],
)
def test_values_that_only_look_alike_once_simplified_are_kept_apart(tmp_path, values):
    table = table_of([(value,) for value in values], "x")
    assert align_texts(tmp_path, ".csv", table, table) == twins(len(values))


@pytest.mark.parametrize("random_seed", range(3))
def test_equal_headings_tell_columns_of_one_range_apart(tmp_path, random_seed):
    table = table_of(itertools.permutations(words(12), 2), "home,away")
    assert align_texts(tmp_path, ".csv", table, table, plain(random_seed=random_seed)) == twins(132)


def test_rows_of_common_values_are_found_by_their_combination(tmp_path):
    codes = np.random.default_rng(0).choice(10**7, 16_000, replace=False)
    kinds = np.reshape(words(70), (7, 10))
    rows = [[kinds[i, int(digit)] for i, digit in enumerate(f"{code:07}")] for code in codes]
    table = table_of(rows, "a,b,c,d,e,f,g")
    assert len(align_texts(tmp_path, ".csv", table, table) & twins(16_000)) > 15_900


def test_many_links_a_row_to_all_its_copies(tmp_path):
    rows = np.reshape(words(200), (100, 2)).tolist()
    tables = table_of(rows, "name,city"), table_of(rows * 5, "name,city")
    found = align_texts(tmp_path, ".csv", *tables, plain(many=True))
    assert found == {(str(i % 100), str(i)) for i in range(500)}


@pytest.mark.parametrize("count", [2, 5])
def test_tiny_tables_link_what_is_equal_and_nothing_else(tmp_path, count):
    rows = [(f"{a} {b}", "Paris") for a, b in np.reshape(words(4 * count), (-1, 2))]
    ours, others = table_of(rows[:count], "name,city"), table_of(rows[count:], "name,city")
    assert align_texts(tmp_path, ".csv", ours, ours) == twins(count)
    assert not align_texts(tmp_path, ".csv", ours, others)


def test_the_order_of_very_many_blank_nodes_does_not_matter(tmp_path):
    lines = [f':e{i % 3} :part [ :in [ :text "{word}" ] ] .' for i, word in enumerate(words(600))]
    target = turtle("t", [f':e{i} :text "{word}" .' for i, word in enumerate(words(600))])
    for name, order in (("up", 1), ("down", -1)):
        align_texts(tmp_path / name, ".ttl", turtle("s", lines[::order]), target)
    up, down = (tmp_path / name / "run/candidates.parquet" for name in ("up", "down"))
    assert up.read_bytes() == down.read_bytes()


def test_values_that_belong_to_no_entity_are_not_encoded(tmp_path, encoder):
    edges = [f":e{i} :next :e{i + 1} ." for i in range(5)]
    source, target = turtle("s", [*edges, '[] :by "me" .']), turtle("t", [*edges, ':e1 :by "me" .'])
    seeds = write_rows(tmp_path / "seeds.tsv", [("http://s.example/e0", "http://t.example/e0")])
    align_texts(tmp_path, ".ttl", source, target, plain(**{"encoder.name": encoder}), seeds=seeds)
    assert "encoded" not in stages_of(tmp_path / "run")["weigh"]


def test_numbers_dates_and_scripts_may_be_written_otherwise(tmp_path):
    random = np.random.default_rng(0)
    days = np.datetime64("1950-01-01") + random.choice(20_000, 60, replace=False)
    amounts = random.choice(10**6, 60, replace=False) + 1000.5
    cyrillic = str.maketrans("abcdefghiklmnoprstuv", "абкдефгхиклмнопрстув")
    columns = [
        ([str(day) for day in days], [f"{day.item():%B %d, %Y}" for day in days]),
        ([str(n) for n in amounts], [f"{int(n):,}".replace(",", ".") + ",50" for n in amounts]),
        (words(60), [word.translate(cyrillic) for word in words(60)]),
    ]
    for column in columns:
        tables = ["id;x\n" + "".join(f"{i};{v}\n" for i, v in enumerate(side)) for side in column]
        assert align_texts(tmp_path, ".csv", *tables) == twins(60)


@pytest.mark.parametrize("device", DEVICES)
def test_only_values_in_doubt_are_encoded(pair, tmp_path, encoder, device):
    run = aligned(pair, tmp_path, plain(**{"encoder.name": encoder, "runtime.device": device}))
    stages = stages_of(run)
    assert 0 < stages["weigh"]["encoded"] < stages["read"]["source"]["values"] / 2
    assert dist_ea.evaluate(run, pair / "gold.tsv")["f1"] > 0.92


def test_the_encoder_finds_translations_that_share_no_letters(tmp_path):
    ours, theirs = words(300, seed=1), words(150, seed=2)
    vectors = np.random.default_rng(0).normal(size=(300, 32)).round(3)
    lines = [
        " ".join([w, *map(str, v)])
        for some in (ours, theirs)
        for w, v in zip(some, vectors, strict=False)
    ]
    (tmp_path / "words.vec").write_text("\n".join(lines))
    tables = [
        "id,name\n" + "".join(f"{i},{name}\n" for i, name in enumerate(names))
        for names in (ours, theirs + ours[150:])
    ]
    gold = twins(300)
    assert len(align_texts(tmp_path, ".csv", *tables) & gold) < 160
    chosen = plain(**{"encoder.name": str(tmp_path / "words.vec")})
    assert len(align_texts(tmp_path, ".csv", *tables, chosen) & gold) > 280


def test_enough_seeds_adapt_the_scorer(tmp_path):
    pair = generated(tmp_path / "pair", entities=2500, seed_share=0.6, values_per_entity=0)
    scores = {}
    for adapt in (False, True):
        chosen = plain(**{"collective.adapt": adapt})
        run = aligned(pair, tmp_path / "run", chosen, seeds=pair / "seeds.tsv")
        assert (stages_of(run)["weigh"]["teaching_links"] > 0) == adapt
        scores[adapt] = dist_ea.evaluate(run, pair / "gold.tsv")
    assert scores[True] != scores[False]
    assert scores[True]["f1"] > scores[False]["f1"] - 0.02
    assert scores[True]["calibration_error"] < 0.06


def test_a_trained_model_is_further_evidence(tmp_path):
    pair = generated(tmp_path / "pair", entities=300, values_per_entity=0, matched_share=1)
    quick = {"model": "roadea", "roadea.width": 32, "training.max_epochs": 40}
    runs = [
        aligned(pair, tmp_path / name, chosen, seeds=pair / "seeds.tsv")
        for name, chosen in (("none", plain()), ("roadea", plain(**quick)))
    ]
    assert list(stages_of(runs[1])) == ["read", "train", "retrieve", "weigh", "match"]
    without, with_model = (dist_ea.evaluate(run, pair / "gold.tsv") for run in runs)
    assert with_model != without
    assert with_model["f1"] > without["f1"] - 0.05


def test_a_benchmark_gives_the_matcher_its_training_links_alone(dataset, tmp_path):
    chosen = plain(**{"benchmark.without": ["attributes"]})
    metrics = dist_ea.benchmark(dataset, out=tmp_path / "benchmark", settings=chosen)
    assert (metrics["protocol"]["known_links"], metrics["protocol"]["test_links"]) == (60, 140)
    assert metrics["hits_at_1"] > 0.95
    edges = [tmp_path / f"{side}.tsv" for side in "12"]
    for side, path in zip("12", edges, strict=True):
        path.write_bytes((dataset / f"rel_triples_{side}").read_bytes())
    seeds = dataset / "721_5fold/1/train_links"
    links = dist_ea.align(*edges, out=tmp_path / "blind", seeds=seeds, settings=plain())
    assert links.read_bytes() == (tmp_path / "benchmark/links.tsv").read_bytes()


def test_a_generated_folder_is_a_benchmark_with_or_without_seeds(tmp_path):
    command = [sys.executable, "-m", "dist_ea"]
    subprocess.run([*command, "generate", "--entities=300", f"--out={tmp_path}/pair"], check=True)
    options = ["--seed-share=0", "--encoder=none", f"--out={tmp_path}/run"]
    subprocess.run([*command, "benchmark", tmp_path / "pair", *options], check=True)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["protocol"]["known_links"] == 0
    assert metrics["f1"] > 0.9


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 10, 60]), st.booleans())
def test_any_small_pair_gives_probabilities_and_keeps_its_seeds(random_seed, entities, many):
    pair = generate(replace(Recipe.varied(random_seed, entities), seed_share=0.5))
    graphs = [Graph.from_triples(side) for side in (pair.source, pair.target)]
    ends = [positions(ids, g.entities) for ids, g in zip(pair.seeds.columns, graphs, strict=True)]
    seeds = np.stack(ends, axis=1)
    if not all(graph.linkable for graph in graphs):
        return
    problem, scorer, rounds = Problem(*graphs, seeds, seeds[:0]), Scorer.load(), []
    matcher = CollectiveMatcher(
        problem, CollectiveSettings(), scorer, many=many, on_round=rounds.append
    )
    matcher.settle()
    weighed = matcher.finish()
    assert set(rounds[-1].features) <= set(scorer.names)
    assert ((weighed.confidences >= 0) & (weighed.confidences <= 1)).all()
    assert (weighed.ends() < [graph.linkable for graph in graphs]).all()
    certain = decide(weighed, threshold=1, many=many).links.ends()
    assert sorted(certain.tolist()) == sorted(seeds.tolist())


def test_the_script_trains_a_scorer(tmp_path):
    out = tmp_path / "scorer.safetensors"
    options = [f"--out={out}", "--pairs", "4", "4", "--epochs=2"]
    subprocess.run([sys.executable, ROOT / "tools/train_prior.py", *options], check=True)
    scorer = Scorer.load(out)
    assert set(scorer.names) <= set(Scorer.load().names)
    assert all(weights.isfinite().all() for weights in scorer.parameters())
