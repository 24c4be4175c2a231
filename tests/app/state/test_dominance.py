from foldlight_passes.data.view import call_of
from tests.models import model


def test_the_picture_of_groups_follows_the_selection_and_opens_in_place(user):
    user.open(model("a = Abs(x)  s = Sin(a)  c = Cos(a)  y = Mul(s, c)", x="float[2]"))
    user.click("Abs")
    assert user.canvas.marks.highlight.dominance is None
    user.choose("fuse-groups")
    dominance = user.canvas.marks.highlight.dominance
    assert (dominance.node, dominance.dominator) == (user.node("Abs").id, user.node("Mul").id)
    user.click("Mul")
    assert user.canvas.marks.highlight.dominance.dominator == 0
    user.session.select([])
    assert user.canvas.marks.highlight.dominance is None

    user.do("run_pass")
    nodes = user.session.view.nodes.values()
    (member,) = [node for node in nodes if call_of(node.id) and node.op == "Sin"]
    user.session.go_to(member.id)
    user.wait()
    assert user.canvas.scene.locate(member.id).card.id == member.id
    assert [node.op for node in user.session.selected_nodes] == ["Abs_Sin_Cos_Mul"]
