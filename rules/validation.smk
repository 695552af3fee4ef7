# From features to held-out scores, saved models and statistics.


rule compile:
    """Fill numba's cache for one method, so that its parallel jobs need not."""
    output:
        work("compile", "done"),
    log:
        log_of("compile"),
    priority: 1
    group:
        "compile"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("compile"),
        method=setting("method"),
        code=setting("code"),
    shell:
        "{params.script:q} --method {params.method:q} --code {params.code:q} 2> {log:q}"


rule fold:
    """Fit every method on one fold's training subjects, and score the rest."""
    input:
        features=planned("features"),
        cohort=planned("cohort"),
        other_features=planned("other_features"),
        other_cohort=planned("other_cohort"),
        compiled=planned("compiled"),
    output:
        work("fold", "{number}.npz"),
    log:
        log_of("fold", "{number}"),
    group:
        "folds"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("fold"),
        procedures=setting("procedures"),
        parts=setting("parts"),
        design=setting("design"),
        shares=setting("shares"),
    shell:
        "{params.script:q} --features {input.features:q} --cohort {input.cohort:q} "
        "--other-features {input.other_features:q} --other-cohort {input.other_cohort:q} "
        "--procedures {params.procedures:q} --parts {params.parts:q} --design {params.design:q} "
        "--shares {params.shares:q} --number {wildcards.number} 2> {log:q}"


rule permutations:
    """Repeat one method's validation for ten permutations of the labels."""
    input:
        features=planned("features"),
        cohort=planned("cohort"),
        compiled=planned("compiled"),
    output:
        work("permutations", "{batch}.npz"),
    log:
        log_of("permutations", "{batch}"),
    group:
        "permutations"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("permutations"),
        procedure=setting("procedure"),
        design=setting("design"),
    shell:
        "{params.script:q} --features {input.features:q} --cohort {input.cohort:q} "
        "--procedure {params.procedure:q} --design {params.design:q} --batch {wildcards.batch} "
        "2> {log:q}"


rule model:
    """Fit one method on everyone."""
    input:
        features=planned("features"),
        cohort=planned("cohort"),
        origin=planned("origin"),
        compiled=planned("compiled"),
    output:
        work("model", "_model.npz"),
        published("model"),
    log:
        log_of("model"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("model"),
        procedure=setting("procedure"),
        seed=setting("seed"),
    shell:
        "{params.script:q} --features {input.features:q} --cohort {input.cohort:q} "
        "--origin {input.origin:q} --procedure {params.procedure:q} --seed {params.seed:q} "
        "2> {log:q}"


rule summary:
    """Turn held-out scores into metrics, the audit and the regional tests."""
    input:
        features=planned("features"),
        cohort=planned("cohort"),
        other_features=planned("other_features"),
        other_cohort=planned("other_cohort"),
        folds=planned("folds"),
        permutations=planned("permutations"),
        batches=planned("batches"),
        models=planned("models"),
        context=planned("context"),
        analysis=planned("analysis"),
    output:
        work("summary", "summary.json"),
        report(work("summary", "predictions.tsv"), **captioned("predictions")),
        report(work("summary", "metrics.tsv"), **captioned("metrics")),
        published("summary"),
    log:
        log_of("summary"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("summary"),
        validation=setting("validation"),
        atlas=setting("atlas"),
    shell:
        "{params.script:q} --features {input.features:q} --cohort {input.cohort:q} "
        "--other-features {input.other_features:q} --other-cohort {input.other_cohort:q} "
        "--folds {input.folds:q} --batches {input.batches:q} --models {input.models:q} "
        "--context {input.context:q} --analysis {input.analysis:q} "
        "--validation {params.validation:q} --atlas {params.atlas:q} 2> {log:q}"


rule external:
    """Score the subjects of `cohort.external` once, with the final models."""
    input:
        measurements=planned("measurements"),
        external=planned("external"),
        features=planned("features"),
        models=planned("models"),
        summary=planned("summary"),
    output:
        work("external", "summary.json"),
        published("external"),
    log:
        log_of("external"),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        script=script("external"),
        knowledge=setting("knowledge"),
    shell:
        "{params.script:q} --external {input.external:q} --features {input.features:q} "
        "--models {input.models:q} --summary {input.summary:q} "
        "--knowledge {params.knowledge:q} 2> {log:q}"
