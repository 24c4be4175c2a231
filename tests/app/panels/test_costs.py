"""Costs in the window: the Outline, the inspector and the colouring."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from foldlight_app.state.panel_ids import PanelId
from foldlight_passes.data.costs import Metric
from tests.models import model, weights

MACS = 4  # the column


def stack():
    """An embedding and three layers, the last of them the widest."""
    body = "h0 = MatMul(x, w0)"
    body += "".join(f"  m{n} = MatMul(h{n - 1}, w{n})  h{n} = Relu(m{n})" for n in (1, 2, 3))
    stored = {"w0": weights(2, 4), "w1": weights(4, 4), "w2": weights(4, 4), "w3": weights(4, 9)}
    proto = model(body, outputs="float[batch,9] h3", x="float[batch,2]", **stored)
    for number, node in enumerate(proto.graph.node):
        scope = f"layer.{(number - 1) // 2}" if number else "embed"
        node.name = f"/{scope}/{node.op_type}"
        namespace = f": my.Net/{scope}: my.Block/{node.op_type}: aten"
        node.metadata_props.add(key="namespace", value=namespace)
    return proto


def rows(parent):
    children = map(parent.child, range(parent.childCount()))
    return [(row.text(0), row.text(MACS)) for row in children]


def type_size(user, text):
    sizes = user.docks.outline.sizes
    user.click_row(sizes, sizes.topLevelItem(0))
    [editor] = [editor for editor in sizes.findChildren(QLineEdit) if editor.isVisible()]
    editor.setText(text)
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.wait()


def test_the_outline_sorts_selects_and_follows_the_sizes(user):
    user.open(stack())
    user.show(PanelId.OUTLINE)
    outline = user.docks.outline
    top = outline.tree.invisibleRootItem()
    assert rows(top) == [("embed", "8"), ("layer ×3", "68")]

    top.child(1).setExpanded(True)
    outline.tree.header().setSortIndicator(MACS, Qt.SortOrder.DescendingOrder)
    assert rows(top.child(0))[0] == ("layer.2", "36")

    user.click_row(outline.tree, top.child(0))
    page = " ".join(user.docks.inspector.page.toPlainText().split())
    assert "Class Block Layers 3, from layer.0 to layer.2" in page
    assert "MACs 68 89%" in page
    assert "Inputs h0 float32[batch, 4] Outputs h3" in page
    assert "Operators MatMul 3 Relu 3" in page

    scene = user.canvas.scene
    type_size(user, "10")
    assert rows(top) == [("layer ×3", "680"), ("embed", "80")]
    assert "MACs 680 89%" in " ".join(user.docks.inspector.page.toPlainText().split())
    assert user.canvas.scene is scene
    user.show(PanelId.RUN)
    assert user.docks.run.inputs.tree.topLevelItem(0).text(1) == "10"

    user.show(PanelId.OUTLINE)
    type_size(user, "many")
    assert "'many' does not suit batch" in user.banner
    assert outline.sizes.topLevelItem(0).text(1) == "10"
    type_size(user, "")
    outline.listing.setCurrentText("Operators")
    user.wait()
    assert rows(top) == [("MatMul", "76"), ("Relu", "")]


def test_a_row_opens_its_module_and_each_box_has_its_own_sum(user):
    user.open(stack())
    user.do("overview", "colour_by_macs")
    assert user.canvas.heat.hottest == 68
    user.show(PanelId.OUTLINE)
    tree = user.docks.outline.tree
    tree.topLevelItem(1).setExpanded(True)
    tree.itemActivated.emit(tree.topLevelItem(1).child(2), 0)
    user.wait()
    assert [module.paths for module in user.canvas.scene.open_modules()] == [(("layer.2",),)]
    assert user.canvas.heat.hottest == 36

    picture = user.save("export_picture", "graph.dot").read_text()
    assert "32 params · 32 MACs" in picture
    assert "at batch=1" in picture
    user.do("dismiss", "dismiss")
    assert (user.session.module, user.canvas.heat.colouring) == (None, None)


def test_a_colouring_follows_the_steps_and_a_group_takes_its_members_time(user):
    user.open(stack())
    user.do("colour_by_parameters", "colour_by_bytes")
    assert (user.canvas.heat.colouring, user.canvas.heat.hottest) == (Metric.BYTES, 144)
    user.do("colour_by_activations", "colour_by_macs")
    assert (user.canvas.heat.colouring, user.canvas.heat.hottest) == (Metric.MACS, 36)
    assert not user.action("colour_by_time").isEnabled()

    user.choose("fuse-groups")
    user.do("run_pass")
    groups = [node.id for node in user.session.view.nodes.values() if node.bodies]
    cards = [user.canvas.scene.locate(group).card for group in groups]
    assert sorted(user.canvas.heat.of(card).macs for card in cards) == [16, 16, 36]

    user.do("profile")
    assert user.canvas.heat.colouring is Metric.TIME
    assert all(user.canvas.heat.of(card).seconds for card in cards)
    row = [time.calls for time in user.docks.profile.table.rows].index((groups[0],))
    user.click_table(user.docks.profile.table, row)
    [member] = user.session.selection
    time = user.docks.profile.table.rows[row]
    assert user.canvas.heat.of(user.canvas.scene.locate(member).card).seconds == time.seconds
    user.do("colour_by_time", "colour_by_time", "undo")
    assert user.canvas.heat.colouring is None
    assert Metric.TIME not in user.session.costing.costs.metrics
