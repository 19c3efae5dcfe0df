"""Tasks as a worker receives them."""

import pickle

import threshproof as tp
from threshproof.queries.batches import RowTasks
from threshproof.rows.reader import Rows


def model_of(row, budget):
    return row.model


def received(model):
    tasks = pickle.loads(pickle.dumps(RowTasks(Rows(model, [[0], [1]]), [0, 1], model_of)[:1]))
    return tasks[0](None)


def test_a_worker_keeps_its_copy_of_a_model_but_never_takes_it_for_another():
    def neuron(classes):
        return tp.Model(features=[tp.Binary("x")], layers=[tp.Layer([[2]], [-1])], classes=classes)

    first, second = neuron((0, 1)), neuron((False, True))
    assert received(first) is received(first)
    assert repr(received(second).classes) == "(False, True)"
    assert repr(received(first).classes) == "(0, 1)"
