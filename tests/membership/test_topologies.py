"""The twelve acceptance topologies."""


def test_c1_any_member_sponsors_and_all_converge(s):
    s.chain("ABC")
    s.assert_snapshot(("ABC", "ABC", 2))


def test_c2_a_member_learns_of_a_device_from_its_own_proof(s):
    s.chain("AB")
    s.stop("A")
    s.join("B", "C")
    s.stop("B")
    s.restart("AC")
    s.assert_snapshot(("AC", "ABC", 2))


def test_the_ends_of_a_chain_converge_without_its_middle(s):
    s.create("A")
    for sponsor, joiner in ("AB", "BC", "CD"):
        s.join(sponsor, joiner)
        s.stop(sponsor)
    s.restart("A")
    s.assert_snapshot(("AD", "ABCD", 3))
    s.restart("AD")
    s.assert_snapshot(("AD", "ABCD", 3))


def test_the_leaves_of_a_tree_converge_first_and_then_all_agree(s):
    s.star("ABC")
    s.stop("A")
    s.join("B", "D")
    s.stop("BD")
    s.join("C", "E")
    s.stop("C")
    s.restart("D")
    s.assert_snapshot(("DE", "ABCDE", 4))
    s.restart("ABC")
    s.assert_snapshot(("ABCDE", "ABCDE", 4))


def test_f0_two_sponsors_apart_make_one_conflict_and_nothing_crosses(s):
    s.chain("AB")
    s.partition("AC", "BD")
    s.join("A", "C")
    s.join("B", "D")
    s.heal()
    conflicts = [[choice.id for choice in s.choices(name)] for name in "ABCD"]
    assert len(conflicts[0]) == 1
    assert conflicts == [conflicts[0]] * 4
    assert (s.view("A")["B"].online, s.view("A")["B"].relation) == (True, "Diverged")
    s.assert_snapshot(("AC", "ABC", 2), ("BD", "ABD", 2))


def test_f1_one_side_removes_while_the_other_adds(s):
    s.star("ABCD")
    s.partition("AD", "BCE")
    s.remove("A", "C")
    s.decide("D", "accept")
    s.join("B", "E")
    s.heal()
    branches = ("AD", "ABD", 4), ("BCE", "ABCDE", 4)
    s.assert_snapshot(*branches, flows=["AD", "BE", "C"])
    s.resolve("BCE", "keep")
    s.assert_snapshot(*branches)


def test_f2_a_node_that_chooses_matches_the_chosen_branch_exactly(s):
    s.star("ABCD")
    s.stop("CD")
    s.partition("A", "B")
    s.remove("A", "C")
    s.remove("B", "D")
    s.heal()
    s.assert_snapshot(("A", "ABD", 4), ("B", "ABC", 4))
    s.resolve("B", "switch")
    s.assert_snapshot(("AB", "ABD", 5))
    assert s.choices("A") == s.choices("B") == []


def test_f3_a_removal_accepted_here_and_rejected_there_stays_split(s):
    s.star("ABCD")
    s.remove("A", "D")
    s.decide("B", "accept")
    s.decide("CD", "reject")
    s.assert_snapshot(("AB", "ABC", 4), ("CD", "ABCD", 3))
    s.restart("ABCD")
    s.assert_snapshot(("AB", "ABC", 4), ("CD", "ABCD", 3))
    assert s.view("A")["C"].relation == s.view("C")["A"].relation == "Diverged"


def test_f4_only_evidence_crosses_a_bridge(s):
    s.star("ABCD")
    s.partition("ABE", "CDF")
    s.join("A", "E")
    s.join("C", "F")
    s.bridge("BD")
    assert [len(s.choices(name)) for name in "ABCDEF"] == [1] * 6
    s.assert_snapshot(("ABE", "ABCDE", 4), ("CDF", "ABCDF", 4))


def test_f5_a_conflict_that_travels_both_ways_round_a_ring_is_one_choice(s):
    s.star("ABCD")
    s.partition("ABE", "CDF")
    s.join("A", "E")
    s.join("C", "F")
    s.partition(*"ABCDEF")
    s.bridge("AE", "EB", "BC", "CF", "FD", "DA")
    assert len({choice.id for name in "ABCDEF" for choice in s.choices(name)}) == 1
    (conflict,) = s.choices("C")
    assert [s.choose("C", conflict, "switch") for _ in range(2)] == ["done", "done"]
    s.resolve("D", "switch")
    s.resolve("ABEF", "keep")
    s.heal()
    assert [s.choices(name) for name in "ABCDEF"] == [[]] * 6
    s.assert_snapshot(("ABCDE", "ABCDE", 6), ("F", "ABCDF", 4))


def test_f6_recovery_needs_no_original_sponsor(s):
    s.chain("ABCDEF")
    s.partition("ABCG", "DEFH")
    s.join("C", "G")
    s.join("E", "H")
    s.stop("ABCDEH")
    s.heal()
    s.resolve("F", "switch")
    s.assert_snapshot(("FG", "ABCDEFG", 7))


def test_f7_a_lagging_node_catches_up_despite_a_conflicting_peer(s):
    s.star("ABCDEFG")
    s.partition("ABGH", "CDI", "EFJ")
    s.join("A", "H")
    s.stop("G")
    s.join("C", "I")
    s.join("E", "J")
    s.remove("B", "F")
    s.decide("AH", "accept")
    s.heal()
    s.partition("ABCDEFHIJ", "G")
    s.restart("G")
    s.bridge("GC")
    s.bridge("GA")
    s.decide("G", "accept")
    s.heal()
    assert [len(s.choices(name)) for name in "ABCDEGHIJ"] == [2] * 9
    s.assert_snapshot(
        ("ABGH", "ABCDEGH", 8),
        ("CDI", "ABCDEFGI", 7),
        ("EFJ", "ABCDEFGJ", 7),
        flows=["ABGH", "CDI", "EJ", "F"],
    )
