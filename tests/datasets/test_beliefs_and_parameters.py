import numpy as np
import pytest

from swaynet.datasets import read_beliefs, read_divergences, read_parameters

LONG = "step,agent,hypothesis,belief\n5,bo,yes,0.8\n0,bo,no,0.5\n5,bo,no,0.2\n0,bo,yes,0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "Agent;Time;yes;no\nbo;5;0,8;0,2\nbo;0;0,5;0,5\n",
        "step,agent,no,yes\n0,bo,-0.693147,-0.693147\n5,bo,-1.609438,-0.223144\n",
    ],
)
def test_beliefs_become_logarithms(text, file):
    beliefs = read_beliefs(file(text))
    labels = [beliefs.get_index(axis).tolist() for axis in beliefs.dims]
    assert labels == [[0, 5], ["bo"], ["no", "yes"]]
    np.testing.assert_allclose(np.exp(beliefs[:, 0]), [[0.5, 0.5], [0.2, 0.8]], atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.8", "0.7", "row 2: .* sum to 0.9"),
        ("0.8", "80", "row 2, column 'belief': '80' is no probability"),
        ("0.2", "0", "row 4, .*rounded to zero.*--end"),
        ("0,bo,no", "5,bo,no", "row 4: this repeats row 3"),
        ("5,bo,no", "5,Bo,no", "row 4: 'Bo' may be the same as 'bo'"),
        ("0,bo,no", "-1,bo,no", "row 3, column 'step': steps count"),
        ("belief", "log_shared", "row 2, .*is no logarithm"),
        ("step", "k", "no column is called 'step'; choose with --time"),
    ],
)
def test_faulty_beliefs_are_named(old, new, message, file):
    with pytest.raises(ValueError, match=message):
        read_beliefs(file(LONG.replace(old, new)))


@pytest.mark.parametrize(
    "text",
    ["hypothesis,0,1\n1,3,4\n0,1,2\n", ",0,1\n0,1,2\n1,3,4\n", "component,0,1\n0,1,3\n1,2,4\n"],
)
def test_divergences_follow_the_hypotheses(text, file):
    table = read_divergences(file(text), [0, 1])
    assert table.to_dict() == {"0": {0: 1, 1: 3}, "1": {0: 2, 1: 4}}


def test_divergences_for_other_hypotheses_are_refused(file):
    with pytest.raises(ValueError, match="'no', 'yes', but the rows here are for 'a', 'b'"):
        read_divergences(file("hypothesis,left\na,1\nb,2\n"), ["no", "yes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent,opinion\n7,0\n", "row 2, column 'agent': '7' is not a node"),
        ("agent,opinion\n007,0\n007,1\n", "row 3, column 'agent': '007' has an earlier row"),
        ("agent,opinion,noveltty\n007,0,0\n", "column 'noveltty': .*is it 'novelty'"),
        ("agent,age\n007,40\n", "no column is one of the parameters"),
        ("opinion\n0\n", "no column of agents"),
    ],
)
def test_faulty_parameters_are_named(text, message, file):
    with pytest.raises(ValueError, match=message):
        read_parameters(file(text), ["007", "bo"], ["opinion", "novelty"])


def test_other_columns_of_numbers_are_left_out_with_a_warning(file):
    with pytest.warns(UserWarning, match="no parameters: 'age'"):
        table = read_parameters(file("age,node,opinion,note\n40,bo,1,ok\n"), ["bo"], ["opinion"])
    assert table.to_dict() == {"opinion": {"bo": 1}}
