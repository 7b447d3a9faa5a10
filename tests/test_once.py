from breastfusion.once import Memo


def test_the_least_recently_used_answer_is_forgotten():
    memo, made = Memo(size=2), []
    for key in "abacab":
        memo.get(key, lambda key=key: made.append(key))
    assert made == list("abcb")
