"""`if`, conditional expressions and the operators and builtins that branch."""

import collections
import enum
import functools

import hwdsl as m
from tests.combinational.checks import agrees, like_python, program, refused


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Access(enum.Flag):
    READ = 1
    WRITE = 2


def smaller(first, second):
    return first if first < second else second  # here


@like_python
def test_if_elif_else(a, b, x):
    if a:
        result = x
    elif b:
        result = x + 1
    elif x > 3:
        result = 200
    else:
        result = 7
    return result


@like_python
def test_a_vector_is_true_when_it_is_not_zero(x, y):
    return 1 if x else 2 if not y else 3


@like_python
def test_a_return_in_an_inner_if_skips_the_code_after_the_outer_one(a, b, x):
    result = x
    if a:
        if b:
            return 100
        result += 1
    result *= 2
    return result


@like_python
def test_two_int_results_take_the_type_of_the_port(a):
    return 3 if a else 5


def test_the_other_arm_of_a_python_condition_is_not_run():
    debug, table = False, None

    @agrees
    def design(a):
        if debug:
            raise RuntimeError(table[0])
        if a and table is not None and table[0]:
            return 1 // 0
        return table[1] if debug else int(a)


@like_python
def test_not_binds_more_loosely_than_a_comparison(x, y):
    return not x == y


@like_python
def test_and_binds_more_loosely_than_a_comparison(a, b, x):
    return 1 if x == 3 and a or not b and x != 6 else 0  # noqa: RUF021


@like_python
def test_and_and_or_give_an_operand(x, y):
    return (x or y or 50) + (x and y)


@like_python
def test_a_bit_and_a_vector_give_a_vector(a, x):
    return a and x


@like_python
def test_the_and_or_idiom(a, x, y):
    return (a and x) or y


@like_python
def test_a_later_operand_runs_only_where_python_would_run_it(a, b, c):
    count = 0

    def counted(value):
        nonlocal count
        count += 1
        return value

    result = (counted(a) and counted(b)) or counted(c)
    return count * 2 + result


@like_python
def test_a_chained_comparison_works_out_each_operand_once_and_stops(x, y):
    count = 0

    def counted(value):
        nonlocal count
        count += 1
        return value

    result = 0 < counted(x) <= counted(y) != counted(6)
    return count * 2 + result


@like_python
def test_chained_comparisons_nest(x, y):
    return 0 <= int(1 < x < 6) < (int(y) if 0 < y < 13 else 0) < 4


@like_python
def test_in_a_tuple_a_list_a_set_a_dict_and_a_range(x, y):
    found = [
        x in (1, 6),
        x not in [y, 3],
        x in {0, 13},
        x in {3: None},
        x in range(1, 6),
        x in range(0, 300, 3)[:5],
        (x, y) in [(1, 3), (6, 6)],
    ]
    return sum(1 << place for place, bit in enumerate(found) if bit)


@like_python
def test_a_constant_is_sought_in_a_deque_of_signals(x, y):
    return 3 in collections.deque([x, y])


@like_python
def test_a_constant_is_sought_in_the_values_of_a_dict(x, y):
    return 3 in {"x": x, "y": y}.values()


@like_python
def test_a_signal_is_sought_in_a_range_wider_than_its_type(i):
    return i in range(2, 9)


@like_python
def test_sequences_of_signals_are_equal_item_by_item(a, x, y):
    return ((x, a) == (y, True)) + 2 * ([x, y] != [3, 6]) + 4 * ([x] == [x, y])


@like_python
def test_dicts_of_signals_are_equal_item_by_item(x, y):
    return {"key": x} == {"key": y}


@like_python
def test_tuples_of_signals_are_ordered(i, j, x, y):
    return (i, x) < (j, y)


@like_python
def test_sequences_of_different_lengths_and_depths_are_ordered(x, y):
    return ((x,) < (y, 0)) + 2 * ([x, 1] >= [y]) + 4 * ((1, (x, y)) > (1, (y, x)))


@like_python
def test_max_of_tuples(x, y):
    return max((value, index) for index, value in enumerate([x, y, 3]))[1]


@like_python
def test_any_and_all(a, b, x):
    return any([a, b, x > 6]) + 2 * all(each for each in (a, x)) + 4 * all([]) + 8 * any(())


@like_python
def test_any_stops_at_the_first_true_element(a, b, c):
    count = 0
    any((count := count + 1) and bit for bit in (a, b, c))
    return count


@like_python
def test_min_max_abs_and_sum(x, y):
    return min(x, y, 4) + max([x, y]) + abs(int(x) - int(y)) + sum((x, y), 1)


@like_python
def test_min_and_max_with_a_key_keep_the_first_of_equals(x, y):
    values = [x, y, 3]
    lowest = min(range(3), key=lambda index: values[index])
    highest, _ = max(enumerate(values), key=lambda pair: pair[1])
    return lowest * 4 + highest


@like_python
def test_the_key_is_a_method_of_a_list(x, y):
    return max(range(3), key=[x, y, 3].__getitem__)


@like_python
def test_builtins_take_a_comprehension_filtered_by_a_signal(x, y):
    values = [x, y, 3]
    return (
        sum(each for each in values if each > 1)
        + len([each for each in values if each])
        + min((each for each in values if each > 3), default=0)
        + 32 * next((index for index, each in enumerate(values) if each == 6), 3)
        + 128 * any(each == 1 for each in values if each != y)
    )


@like_python
def test_a_signal_filters_an_outer_clause(a, b):
    return sum(weight for bit in (a, b) if bit for weight in (1, 2))


@like_python
def test_a_function_of_ones_own_named_like_a_builtin_gets_a_plain_list(x):
    def max(items):
        return items[-1]

    return max([x + each for each in range(4) if each % 2])


@like_python
def test_count_and_index_of_a_list_of_signals(x, y):
    return [x, y, 3].count(3) * 4 + [x, y, 3].index(3)


@like_python
def test_a_value_or_none(i):
    found = None
    for index in range(3):
        if found is None and i <= index:
            found = index
    return 9 if found is None else found


@like_python
def test_text_chosen_by_a_signal(a, b):
    mode = "add" if a else "sub" if b else ""
    return {"add": 1, "sub": 2, "": 3}[mode] + 4 * (mode == "sub") + 8 * len(mode) + 64 * bool(mode)


@like_python
def test_text_chosen_by_a_signal_is_formatted(a):
    mode = "up" if a else "down"
    return {"go_up": 1, "go_down": 2}[f"go_{mode}"]


@like_python
def test_text_chosen_by_a_signal_can_be_printed(a):
    print("up" if a else "down")
    return int(a)


@like_python
def test_members_of_an_int_enum_stay_members(a, x):
    level = Level.LOW if a else Level.HIGH
    return x + level + len(level.name) + 16 * isinstance(level, Level) + 32 * (level is Level.LOW)


@like_python
def test_flags_are_combined_under_signals(a, b):
    access = Access(0)
    if a:
        access |= Access.READ
    if b:
        access |= Access.WRITE
    return (Access.READ in access) + 2 * bool(access & Access.WRITE)


@like_python
def test_a_function_chosen_by_a_signal(i, x):
    steps = [lambda v: v + 1, lambda v: v * 2, functools.partial(pow, 2, 3), abs]
    return steps[i](x) if i != 2 else steps[2]()


@like_python
def test_a_mismatch_that_is_never_used_is_no_error(a, x, i):
    if a:
        scratch = x
        result = scratch + 1
    else:
        scratch = i
        result = 2 if scratch else 3
    return result


@like_python
def test_a_name_is_used_only_under_the_condition_that_bound_it(a, x):
    if a:
        doubled = x + x
    return doubled if a else 0


@program(refused(m.UnboundError, "value has no value on some path", "before the branch"))
def test_a_name_missing_on_a_path_is_refused(a, x):
    if a:
        value = x
    return value  # here


@program(refused(m.UnboundError, "value has no value on some path"))
def test_a_name_deleted_on_a_path_is_refused(a, x):
    value = x
    if a:
        del value
    return value  # here


@program(refused(m.UnboundError, "no return value on some path", "Add a return"))
def test_a_return_missing_on_a_path_is_refused(a, x):
    if a:
        return x  # here


@program(refused(m.UnboundError, "no return value", "every path"))
def test_a_bare_return_is_refused(a, x):
    if a:
        return  # here
    return x


@program(refused(m.WidthError, "UInt[8]", "UInt[2]", "zext_to"))
def test_a_result_of_the_wrong_width_names_its_return(a, x, i):
    if a:
        return i  # here
    return x


@like_python
def test_a_module_level_function_branches(x, y):
    return smaller(x, y)


@like_python
def test_a_list_is_filtered_by_a_signal(x, y):
    return [each for each in (x, y) if each][:1].count(3)


@program(refused(m.KindError, "Use =="))
def test_is_on_signals_is_refused(x, y):
    return x is y  # here


@like_python
def test_signals_are_sorted(x, y):
    return sorted([x, y, 3])[1]
