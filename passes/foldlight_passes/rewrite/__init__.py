"""The machinery that rules run on. A rule only describes a change; this package makes it.

What a rule sees and returns:

- `rule`: `Rule`, `Pass`, `Rewrite` and `Refusal`.
- `facts`: all that a rule may ask about the model.
- `build`, `edits`: new nodes, and the changes that a rewrite can ask for.
- `rounding`: whether a rewrite may change the last bits of a result.
- `patterns/`: the language in which fusions are written.
- `user_rules`, `read_only`: rules from a user's file, and the model as they see it.

How a rewrite is made:

- `driver`, `sites`: offers nodes to rules, and repeats passes up to a fixed point.
- `safeguards`: the conditions that hold for every rule.
- `transaction`: carries out edits, all or nothing. `in_place`, `interface`, `naming`, `ordering`,
  `removal` and `problems` each do one part of that.
- `journal`: the only code that changes a model. It keeps each change, for undo and redo.
- `record`: what is kept of a step.
- `direct`: applies edits that come from no rule.

About whole models: `validity` tests one, and `extract` cuts a part out of one.
"""
