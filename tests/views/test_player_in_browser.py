# ruff: noqa: F811
import math
import re

import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.browser import PHONE, browser, needs_emulation, page  # noqa: F401
from tests.graphs import AWKWARD_LABELS, random_graph, three_neurons, two_paths
from tests.networks import attention, classifier, mlp, through_time

pytestmark = pytest.mark.outside

NUMBER = r"−?\d+(?:\.\d+)?(?:e-?\d+)?"
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("#stage text")].map(
    (text) => text.getScreenCTM().a * text.getAttribute("font-size")))"""


@pytest.fixture
def play(page, tmp_path):
    def play(player, **options):
        player = ag.Stepper(player) if isinstance(player, V) else player
        player.save(tmp_path / "steps.html", **options)
        page.goto((tmp_path / "steps.html").as_uri())

    return play


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def heading(page):
    return page.inner_text("#caption div")


def numbers(text):
    return [float(number.replace("−", "-")) for number in re.findall(NUMBER, text)]


def shown(page):
    """By each node's name, the texts that the picture gives for it: its value, its gradient."""
    return page.evaluate(
        """() => Object.fromEntries([...document.querySelectorAll("#node option")].slice(1).map(
            ({ text, value }) => [text, [...document.querySelectorAll(`text[data-node="${value}"]`)]
                .map((e) => e.textContent.split("= ").pop())]))"""
    )


def click(page, name):
    page.locator("#stage text").get_by_text(name, exact=True).first.click()


def listed_paths(page):
    return [row.locator("span").all_inner_texts() for row in page.locator("#paths li").all()]


def near(number):
    return pytest.approx(number, rel=1e-3, abs=1e-4)


def name_of(node):
    return re.sub(r"[_{}]", "", node.label).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


def check_numbers(page, engine):
    """`engine` gives each name's value and gradient."""
    texts = {name: each for name, each in shown(page).items() if each and name in engine}
    assert len(texts) >= 3
    for name, (value, *grads) in texts.items():
        assert numbers(value) == [near(engine[name][0])], name
        assert all(numbers(grad) == [near(engine[name][1])] for grad in grads), name


def engine_numbers(root):
    for node in root.ancestry():
        node.grad = 0
    root.backward()
    return {name_of(node): (node.data, node.grad) for node in root.ancestry() if node.label}


# ---- Stepping


def test_buttons_and_keys_walk_the_pass(page, play):
    play(two_paths()[0])

    def grads():
        return [grad for _, grad in shown(page).values()]

    assert grads() == ["?", "?", "?", "1"]
    page.click("#next")
    assert "1 × 0.8415 = 0.8415" in page.inner_text("#caption")
    assert "∂g₁" in page.locator(".label.lit").text_content()
    press(page, "End")
    assert grads() == ["2.2232", "0.8415", "1", "1"]
    press(page, "ArrowLeft")
    assert grads()[0] == "0.5403 + …"
    press(page, "Home", "ArrowLeft")
    assert grads() == ["?", "?", "?", "1"]
    assert page.locator(".lit").count() == 0


def test_play_runs_to_the_end_and_stops(page, play):
    page.clock.install()
    play(two_paths()[0])
    press(page, "Space")
    page.clock.run_for(60_000)
    assert heading(page).startswith("Step 4 of 4")
    assert page.inner_text("#play") == "Play"


def test_the_forward_pass_reveals_numbers_in_turn_unless_all_are_asked_for(page, play):
    play(ag.Stepper(two_paths()[0], forward=True))
    assert shown(page) == {"x": ["1", "?"], "g₁": ["?", "?"], "g₂": ["?", "?"], "h": ["?", "?"]}
    assert "0.5403" not in page.text_content("#stage")
    press(page, "ArrowRight", "ArrowRight")
    assert heading(page) == "Step 2 of 7: forward to g₂"
    assert [value for value, _ in shown(page).values()] == ["1", "1", "0.8415", "?"]
    page.uncheck("#hide")
    assert "?" not in page.text_content("#stage")
    assert "cos x = 0.5403" in page.locator(".label.lit").text_content()
    press(page, "h", "f", "ArrowRight")
    assert heading(page) == "Step 1 of 4: from h back to g₁"
    assert shown(page)["x"] == ["1", "?"]


def test_steps_are_numbered_within_wrt(page, play):
    play(mlp(3, 3, 2, 1), wrt="w_{1,1,1}")
    for number in range(1, 10):
        page.click("#next")
        assert heading(page).startswith(f"Step {number} of 9:")


def test_a_change_of_level_keeps_the_place(page, play):
    play(mlp(3, 3, 2, 1))
    while "from z₂,₁" not in heading(page):
        press(page, "ArrowRight")
    place = heading(page)
    page.click("text=Layers")
    assert heading(page).endswith("back through layer 2")
    page.click("text=Neurons")
    assert re.search("back through neuron .?[2₂],[1₁]", heading(page))
    page.select_option("#stride", label="Step by edge")
    assert heading(page) == place


def test_each_zero_says_why(page, play):
    play(three_neurons(4)[0])
    reason, zeros = "the ReLU at a₁,₂ is off", 0
    for _ in range(15):
        press(page, "ArrowRight")
        caption = page.inner_text("#caption")
        if re.search(r"gradient: \S+ = 0 \(complete", caption):
            zeros += 1
            assert "because" in caption
    assert zeros == 4  # w₂,₂, z₁,₂, w₁,₂ and b₁,₂
    assert reason in caption
    assert "Dashed: no gradient flows" in page.inner_text("#legend")
    click(page, "w₁,₂")
    assert reason in page.inner_text("#paths")


# ---- Nothing shows before its turn, and the place is kept


def position(page):
    return int(page.input_value("#position")), int(page.get_attribute("#position", "max"))


def test_no_legend_or_path_list_has_a_number_before_its_turn(page, play):
    z = ag.group("z", [V(2, "z1") * 1.5, V(1, "z2") * 1.5])
    play(ag.Stepper(nn.cross_entropy(z, 0).named("J"), forward=True), detail="edge")
    assert "softmax" in page.inner_text("#legend")
    assert numbers(page.inner_text("#legend")) == [1, 0]  # the target, which is given
    play(ag.Stepper(two_paths()[0], forward=True))

    def said(name):
        page.select_option("#node", label=name)
        return page.inner_text("#paths h2"), page.inner_text("#paths p"), listed_paths(page)

    routes = [["", "h ← g₁ ← x", "?"], ["", "h ← g₂ ← x", "?"]]
    assert said("x") == ("∂h/∂x = ?, over 2 paths", "x = 1", routes)
    assert said("g₂")[1] == "g₂ = sin x = ?"
    press(page, "End", "ArrowLeft")
    assert said("g₂")[:2] == ("∂h/∂g₂ = 1, over 1 path", "g₂ = sin x = 0.8415")
    assert said("x")[2] == routes
    press(page, "h")
    assert page.inner_text("#paths h2") == "∂h/∂x = 2.2232, over 2 paths"


def test_on_a_slider_the_forward_pass_hides_the_numbers_too(page, play):
    play(ag.Player({x: ag.Stepper(three_neurons(x)[0]) for x in (2, 4)}))
    page.check("#forward")
    press(page, "]")
    assert shown(page)["ŷ"] == ["?", "?"] and shown(page)["w₁,₁"] == ["1", "?"]


def test_a_large_network_keeps_its_place_its_ends_and_its_size(page, play):
    root = classifier(4, 8, 8, 3)
    engine = engine_numbers(root)
    play(root, detail="edge", max_nodes=None)
    page.fill("#position", "206")
    assert heading(page) == "Step 206 of 278: from a₁,₁ back to z₁,₁"
    ends = [near(engine[name][0]) for name in ("z₁,₁", "a₁,₁")]
    assert numbers(page.locator(".ends:visible").inner_text()) == ends
    press(page, "z")
    assert page.evaluate(SMALLEST_TEXT) < 3
    press(page, "2")
    assert re.search("neuron .?[1₁],[8₈]$", heading(page)) and page.evaluate(SMALLEST_TEXT) >= 10
    press(page, "3")
    assert heading(page).endswith("layer 1")
    press(page, "1")
    assert position(page) == (206, 278)


def test_stepping_goes_on_after_a_choice_from_a_menu(page, play):
    play(mlp(2, 2, 1))
    page.focus("#node")
    page.select_option("#node", index=1)
    press(page, "ArrowRight", "ArrowRight")
    assert position(page)[0] == 2 and page.is_visible("#caption")


def test_a_reload_and_the_slider_keep_the_step_and_the_lit_path(page, play):
    def paths(x):  # the larger path at 1 is the smaller at 3
        x = V(x, "x")
        return ag.Stepper(((x * x).named("g1") * x.sin().named("g2")).named("h"))

    def place():
        lit = sorted("∂g₂" in text for text in page.locator(".label.lit").all_text_contents())
        return position(page), page.inner_text("li [aria-pressed=true] .route"), lit

    play(ag.Player({1: paths(1), 3: paths(3)}))
    press(page, "ArrowRight", "ArrowRight")
    click(page, "x")
    page.click("text=h ← g₂ ← x")
    press(page, "]")
    assert place() == ((2, 5), "h ← g₂ ← x", [True, True])
    page.reload()
    assert place() == ((2, 5), "h ← g₂ ← x", [True, True])
    assert page.inner_text("#slide-title") == "3"
    play(three_neurons()[0])  # another page under the same name
    page.reload()
    assert position(page)[0] == 0


# ---- The numbers are the engine's


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 8])
def test_a_random_graph_ends_with_the_engines_numbers(page, play, seed):
    root, _ = random_graph(seed)
    play(root.named("J"), detail="edge")
    press(page, "End")
    check_numbers(page, engine_numbers(root))


def test_each_step_of_training_keeps_its_numbers_at_every_level(page, play):
    model = nn.MLP(2, [3, 2, 1], "tanh", seed=3)
    optimizer, steppers, engine = nn.SGD(model.parameters(), 0.1), {}, []
    for step in range(3):
        loss = nn.squared_error(model([0.5, -1.5]), 2).named("J")
        steppers[f"step {step}"] = ag.Stepper(loss)
        engine.append(engine_numbers(loss))
        optimizer.step()
    play(ag.Player(steppers))
    for level in "123":
        press(page, level)
        for step in (2, 0, 1):
            page.fill("#slide", str(step))
            assert page.inner_text("#slide-title") == f"step {step}"
            check_numbers(page, engine[step])
            page.select_option("#node", label="w₁,₂,₁")
            value, grad = engine[step]["w₁,₂,₁"]
            assert numbers(page.inner_text("#paths h2"))[0] == near(grad)
            assert numbers(page.inner_text("#paths p")) == [near(value)]
            page.click("#close")
    assert "changed" not in page.content().split("<script")[0]


def test_weights_may_be_made_anew_at_each_step(page, play):
    w, x, steppers = V(2, "w"), V(3, "x"), {}
    for step in range(2):
        steppers[step] = ag.Stepper(((w * x + V(1, "b")) ** 2).named("J"), fold=False)
        w = V(1, "w")
    play(ag.Player(steppers))
    assert shown(page)["w"] == ["2", "42"]  # 2(wx + b)·x
    press(page, "]")
    assert shown(page)["w"] == ["1", "24"]


def test_sliding_and_stepping_back_leave_no_trace(page, play):
    steppers = {x: ag.Stepper(three_neurons(x)[0]) for x in (2, 4)}
    play(ag.Player(steppers))
    look = """() => [...document.querySelectorAll("#stage [id]")].map((e) => [e.textContent,
        [...e.attributes].map((a) => `${a.name}=${a.value}`).sort()])"""
    before = page.evaluate(look)
    press(page, "]")
    assert shown(page)["w₁,₁"] == ["1", "40"]
    press(page, "h", "End", "[", "Home", "h")
    assert page.evaluate(look) == before


# ---- Paths


def test_a_click_lists_and_lights_the_paths(page, play):
    play(two_paths()[0])
    press(page, "End")
    click(page, "x")
    assert page.inner_text("#paths h2") == "∂h/∂x = 2.2232, over 2 paths"
    assert listed_paths(page) == [
        ["76%", "h ← g₁ ← x", "0.8415 · 2 = 1.6829"],
        ["24%", "h ← g₂ ← x", "1 · 0.5403 = 0.5403"],
    ]
    assert page.locator(".label.lit").count() == 4
    page.click("text=24%")
    assert ["∂g₂" in text for text in page.locator(".label.lit").all_text_contents()] == [True] * 2
    press(page, "Escape")
    assert page.is_visible("#caption") and page.locator(".label.lit").count() == 1  # the step's


@pytest.mark.parametrize("level", ["edge", "neuron", "layer"])
def test_every_nodes_paths_add_up_to_its_gradient(page, play, level):
    root = mlp(2, 3, 3, 1)
    play(root, detail=level, digits=6)
    press(page, "End")
    engine = engine_numbers(root)
    for name in shown(page).keys() - {"J"}:
        page.select_option("#node", label=name)
        rows = listed_paths(page)
        products = [numbers(product)[-1] for _, _, product in rows]
        assert sum(products) == near(engine[name][1])
        for (share, route, text), product in zip(rows, products, strict=True):
            assert numbers(share) == [pytest.approx(100 * product / engine[name][1], abs=0.6)]
            if "other" not in route:
                assert math.prod(numbers(text.split(" = ")[0])) == near(product)
        assert page.locator(".chosen").count() > 0
        if name == "x₁":
            assert rows[-1][1] == "1 other path"  # of 3·3


def test_a_patch_of_a_heat_map_can_be_clicked(page, play):
    play(mlp(4, 8, 3), detail="layer")
    weights = page.locator('[data-columns="9"]').first  # 8 weights and a bias
    box = weights.bounding_box()
    weights.click(position={"x": box["width"] * 4.5 / 9, "y": box["height"] * 1.5 / 3})
    assert page.inner_text("#paths h2").startswith("∂J/∂w₂,₂,₅ = ")


# ---- Screens

AT_EVERY_STEP = """() => {
  const box = (selector) => document.querySelector(selector).getBoundingClientRect();
  const trouble = [], caption = document.querySelector("#caption"), page = document.documentElement;
  for (let step = 0; step <= document.querySelector("#position").max; step++) {
    const range = document.createRange();
    range.selectNodeContents(caption);
    const [words, stage] = [range.getBoundingClientRect(), box("#stage")];
    const inside = (part) => {
      const { left, right, top, bottom } = part.getBoundingClientRect();
      const [x, y] = [(left + right) / 2, (top + bottom) / 2];
      return x > stage.left && x < stage.right && y > stage.top && y < stage.bottom;
    };
    const faults = {
      cut: words.bottom > box("nav").top + 1 || words.right > innerWidth || words.left < 0,
      wide: page.scrollWidth > innerWidth,
      tall: page.scrollHeight > innerHeight,
      lost: step > 0 && ![...document.querySelectorAll("#stage .lit")].some(inside),
    };
    for (const fault in faults) if (faults[fault]) trouble.push(`${step} ${fault}`);
    document.querySelector("#next").click();
  }
  return trouble;
}"""
SCREENS = {
    "phone": PHONE,
    "phone on its side": {"width": 667, "height": 375},
    "notebook": {"width": 850, "height": 560},
    "laptop": {"width": 1280, "height": 720},
}
GRAPHS = {
    "3-3-2-1": lambda: mlp(3, 3, 2, 1),
    "dead ReLU": lambda: three_neurons(4)[0],
    "through time": through_time,
}


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("graph", GRAPHS)
def test_every_step_is_whole_and_readable(page, play, screen, graph):
    page.set_viewport_size(SCREENS[screen])
    play(ag.Stepper(GRAPHS[graph](), forward=True))
    for level in ("Home", "1", "2", "3"):
        press(page, level, "Home")
        assert page.evaluate(AT_EVERY_STEP) == [], level
        assert page.evaluate(SMALLEST_TEXT) >= 10


def test_a_caption_longer_than_the_screen_makes_the_page_scroll(page, play):
    page.set_viewport_size({"width": 320, "height": 480})
    play((V(2, "long" * 80) * V(3, "y")).named("wide " * 30))
    assert {fault.split()[1] for fault in page.evaluate(AT_EVERY_STEP)} == {"tall"}


def test_a_small_network_opens_whole(page, play):
    play(mlp(3, 3, 2, 1))
    assert page.inner_text("#zoom") == "Zoom"
    assert page.evaluate(SMALLEST_TEXT) >= 10
    tops = [page.get_by_text(f"neuron 1,{i}").bounding_box()["y"] for i in (1, 2, 3)]
    assert tops == sorted(tops)


@pytest.mark.parametrize("size", [(2560, 1440), (1280, 720), (360, 640)])
def test_zoom_does_what_it_says(page, play, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    play(two_paths()[0])

    def width_after(*keys):
        press(page, *keys)
        return page.locator("#stage svg").bounding_box()["width"]

    fitted = width_after(*["z"] * (page.inner_text("#zoom") == "Fit"))
    assert fitted <= size[0] and page.inner_text("#zoom") == "Zoom"
    assert width_after("Shift+Z") > 1.4 * fitted
    assert width_after("z") == fitted
    assert width_after("+") > fitted > width_after("-", "-")


def test_the_picture_stays_where_it_was_dragged_as_the_slider_moves(page, play):
    page.set_viewport_size(PHONE)
    play(ag.Player({x: ag.Stepper(three_neurons(x)[0]) for x in (2, 4)}))
    svg = page.locator("#stage svg")
    before = svg.bounding_box()["x"]
    page.mouse.move(50, 250)
    page.mouse.down()
    page.mouse.move(250, 250, steps=4)
    page.mouse.up()
    press(page, "]")
    assert svg.bounding_box()["x"] == pytest.approx(before + 200, abs=2)
    assert not page.is_visible("#paths")


def test_a_focused_control_keeps_its_own_keys(page, play):
    play(ag.Player({x: ag.Stepper(three_neurons(x)[0]) for x in (2, 4)}))
    page.focus("#next")
    press(page, "Space")
    assert heading(page).startswith("Step 1 of") and page.inner_text("#play") == "Play"
    page.focus("#slide")
    press(page, "ArrowRight", "PageDown")
    assert heading(page).startswith("Step 2 of") and page.inner_text("#slide-title") == "4"


def test_a_screen_reader_finds_names_and_news(page, play):
    play(ag.Player({f"x = {x}": ag.Stepper(three_neurons(x)[0]) for x in (2, 4)}))
    tree = page.locator("body").aria_snapshot()
    assert re.findall(r"- (?:button|slider|combobox|checkbox|img)(?! \")", tree) == []
    assert page.locator("[aria-live] #caption, [aria-live] #paths").count() == 2
    assert page.get_attribute("#slide", "aria-valuetext") == "x = 2"


def ink(frame):
    text = frame.locator("#stage text").get_by_text("value").first
    return max(numbers(text.evaluate("(e) => getComputedStyle(e).fill")))


def test_dark_follows_the_system_and_the_button(page, play):
    needs_emulation(page)
    page.emulate_media(color_scheme="dark")
    play(two_paths()[0])
    assert ink(page) > 150
    page.click("#theme")
    assert ink(page) < 150
    play(two_paths()[0], theme="light")
    assert ink(page) < 150


def test_a_textbook_label_has_true_subscripts_at_every_step(page, play):
    x = V(2, "W_Q")
    play(ag.Stepper((x * x.sin().named("s")).named("J"), forward=True))
    assert page.locator("#stage .label tspan[font-size]").count() == 2  # the denominators
    press(page, "End")
    assert page.locator("#stage .label tspan[font-size]").count() == 4  # and two formulas
    assert set(page.locator("#caption sub").all_inner_texts()) == {"Q"}
    assert "_" not in page.locator("#caption div").last.inner_text() + page.text_content("#stage")


def test_labels_and_titles_stay_text(page, play):
    labels = [*AWKWARD_LABELS, "</script><b>", "$data", "<!--", "</template><i>"]
    stepper = ag.Stepper(ag.total(V(1, label) for label in labels).named("</title>"))
    play(ag.Player(dict.fromkeys(labels, stepper)), detail="edge")
    for label in labels:
        assert page.inner_text("#slide-title") == label
        press(page, "ArrowRight", "]")
        assert heading(page).endswith(f"back to {label}")
        page.select_option("#node", label=label)
        assert listed_paths(page)[0][1] == f"</title> ← {label}"
        page.click("#close")
    assert page.locator("b, i").count() == 0


# ---- The user's code


def recorded(x):
    g1 = x**2
    g2 = ag.sin(x)  # </li><b>bold</b></script>
    h = g1 * g2
    return h


@pytest.mark.parametrize("screen", SCREENS)
def test_the_line_of_each_step_is_lit_and_in_view(page, play, screen):
    page.set_viewport_size(SCREENS[screen])
    play(ag.Stepper(ag.record(recorded)(1), forward=True))
    assert page.locator("#code li").first.inner_text() == "def recorded(x):"
    room, names = page.locator("#code").bounding_box(), []
    for _ in range(7):
        press(page, "ArrowRight")
        line = page.locator("#code [aria-current]")
        box = line.bounding_box()
        assert 0 < box["y"] + box["height"] / 2 - room["y"] < room["height"]
        names.append(line.inner_text().split()[0])
    assert names == ["g1", "g2", "h", "h", "h", "g2", "g1"]
    assert "</li><b>bold</b></script>" in page.inner_text("#code") and not page.locator("b").count()
    press(page, "Home")
    assert page.evaluate(AT_EVERY_STEP) == []


def test_a_recorded_attention_head_is_shown_whole_with_its_code(page, play):
    page.set_viewport_size({"width": 1280, "height": 720})
    play(ag.Stepper(ag.record(attention)(), detail="layer"))
    press(page, "End")
    assert page.locator("#code").is_visible() and page.inner_text("#zoom") == "Zoom"
    assert page.evaluate(SMALLEST_TEXT) >= 10
    assert "zero because" not in page.inner_text("#caption")  # though X and W_Q hold a 0


@pytest.mark.parametrize("detail", ["edge", "layer"])
def test_a_heading_has_true_subscripts(page, play, detail):
    weights = ag.group("W_Q", [2 * x for x in ag.group("w", [V(1), V(2)])])
    play(ag.Stepper((weights[0] * weights[1]).named("J"), detail=detail))
    press(page, "End")
    assert "_" not in heading(page)
    assert page.locator("#caption div").first.locator("sub").first.inner_text().startswith("Q")


# ---- Notebooks


def test_two_players_in_a_notebook_do_not_disturb_each_other(page):
    page.set_content("".join(ag.Stepper(two_paths()[0])._repr_html_() for _ in range(2)))
    first, second = page.frames[1:]
    second.click("#next")
    press(page, "ArrowRight")
    assert [frame.input_value("#position") for frame in (first, second)] == ["0", "2"]


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_player_fits_a_notebooks_cell_and_follows_its_theme(page, graph):
    page.emulate_media(color_scheme="null")
    output = ag.Stepper(GRAPHS[graph]())._repr_html_()
    page.set_content(f'<body data-jp-theme-light="true"><div style="width:850px">{output}</div>')
    frame = page.frames[1]
    assert page.locator("iframe").bounding_box()["height"] <= 560
    assert frame.inner_text("#zoom") == "Zoom"
    assert frame.evaluate(AT_EVERY_STEP) == []
    assert not page.is_visible("img") and ink(frame) < 150
    page.evaluate("document.body.dataset.jpThemeLight = false")
    frame.wait_for_selector("html.dark")
    assert ink(frame) > 150


def test_a_notebook_that_drops_the_frame_shows_a_picture_and_the_way_out(page):
    page.set_content(f'<div style="width:850px">{ag.Stepper(mlp(3, 3, 2, 1))._repr_html_()}</div>')
    page.evaluate('document.querySelectorAll("iframe, style").forEach((e) => e.remove())')
    assert "trust the notebook" in page.inner_text("body")
    assert page.locator("img").evaluate("(e) => e.naturalWidth > 0 && e.width <= 850")
