import numpy as np

from onpolicy.envs.meltingpot.stacks import StackTable


def test_a_table_agrees_with_a_dictionary_even_when_full():
    random, table, seen, hits = np.random.default_rng(0), StackTable(3), {}, 0
    for stacks in random.integers(-1, 19, size=(4000, 1, 2, 3), dtype=np.int32):
        expected = [[seen.setdefault(stack.tobytes(), len(seen)) for stack in stacks[0]]]
        ids = np.zeros((1, 2), np.uint16)
        if table.look_up(stacks, ids):
            assert ids.tolist() == expected
            hits += 1
        else:
            table.learn(stacks, np.array(expected, np.uint16))
    assert len(seen) > 4096
    assert hits > 300
