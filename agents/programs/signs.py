"""What a program's reachable code shows that it does."""

import re

from knockout.agents.programs.program import Program

PREPARES = re.compile(
    r"pre_?process|process|prep|generate|gen_|build_|make_|create_|convert|split|download|get_data"
)
_TRAINS = re.compile(
    r"\.backward\(|\.minimize\(|apply_gradients\(|apply_updates\(|\bjax\.(value_and_)?grad\(|train_on_batch\("
    r"|(?<!scaler)(?<!encoder)(?<!pca)(?<!tsne)(?<!vectorizer)\.fit(_generator)?\(|trainer\.train\("
    r"|\b(xgb|lgb)\.train\("
    r"|cross_val\w+\(",
    re.I,
)
_METRIC = r"(acc|loss|auc|f1|mse|mae|error|score|nll|mrr|hits|ndcg|recall|perplexity|ppl|bleu|iou|psnr)"
_SHOWS = re.compile(r"(?:print|log\w*|info|write)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)")


def trains(program: Program) -> bool:
    return bool(_TRAINS.search(program.code))


def reports_test_metric(program: Program) -> bool:
    return _reports(program, "test")


def reports_metric(program: Program) -> bool:
    return _reports(program, "")


def _reports(program: Program, split: str) -> bool:
    shown = (each.lower() for each in _SHOWS.findall(program.code))
    return any(split in each and re.search(_METRIC, each) for each in shown)
