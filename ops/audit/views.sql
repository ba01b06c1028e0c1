-- The views of `knockout log --sql`. docs/audit.md describes each column, and a test holds it to that.

CREATE MACRO latest(wanted) AS (SELECT arg_max(body, seq) FROM events WHERE type = wanted);

CREATE VIEW readings AS
SELECT run, r->>'name' AS name, (r->>'value')::DOUBLE AS value, r->>'text' AS text, r->>'file' AS file
FROM (SELECT body->>'run' AS run, unnest(body->'$.readings[*]') AS r FROM events WHERE type = 'RunFinished');

CREATE VIEW runs AS
WITH requested AS (SELECT seq, body, body->>'run' AS run FROM events WHERE type = 'RunRequested'),
    finished AS (SELECT body, body->>'run' AS run FROM events WHERE type = 'RunFinished'),
    measured AS (SELECT run, value FROM readings WHERE name = (latest('Reproduced')->>'$.baseline.metric'))
SELECT
    run,
    requested.seq,
    requested.body->>'purpose' AS purpose,
    requested.body->>'patch' AS patch,
    (requested.body->>'seed')::BIGINT AS seed,
    finished.body IS NOT NULL AS finished,
    measured.value,
    coalesce(
        requested.seq > (SELECT max(seq) FROM events WHERE type = 'Reproduced')
        AND (requested.body->>'purpose') NOT IN ('smoke', 'follow-up-smoke', 'follow-up')
        OR list_contains(latest('Reproduced')->>'$.runs[*]', run),
        false
    ) AS evidence,
    finished.body->>'$.failure.message' AS failure,
    (finished.body->>'seconds')::DOUBLE AS seconds,
    (finished.body->>'peak_memory')::BIGINT AS peak_memory,
    (finished.body->>'warm')::BOOLEAN AS warm,
    finished.body->>'output' AS output
FROM requested LEFT JOIN finished USING (run) LEFT JOIN measured USING (run)
ORDER BY requested.seq;

CREATE VIEW scores AS
SELECT seq, body->>'run' AS run, key AS patch, value::DOUBLE AS score, key = (body->>'patch') AS chosen
FROM (SELECT seq, body FROM events WHERE type = 'RunRequested'), json_each(body, '$.scores')
ORDER BY seq, score DESC;

CREATE VIEW rankings AS
SELECT
    seq,
    rank,
    f->>'id' AS id,
    f->>'component' AS component,
    f->>'file' AS file,
    (f->>'line')::INTEGER AS line,
    f->>'change' AS change,
    (f->>'effect')::DOUBLE AS effect,
    (f->>'$.interval[0]')::DOUBLE AS low,
    (f->>'$.interval[1]')::DOUBLE AS high,
    f->>'verdict' AS verdict,
    (f->>'runs')::INTEGER AS runs
FROM (SELECT seq, body FROM events WHERE type = 'Ranked'),
    unnest(body->'$.findings[*]') WITH ORDINALITY AS listed(f, rank)
ORDER BY seq, rank;

CREATE VIEW findings AS
SELECT * EXCLUDE (seq) FROM rankings
WHERE seq = (SELECT max(seq) FROM events WHERE type = 'Ranked')
ORDER BY rank;

CREATE VIEW repairs AS
WITH tried AS (
    SELECT seq, unnest(body->'$.repairs[*]') AS r FROM events WHERE type = 'Repaired'
)
SELECT
    min(seq) AS seq,
    r->>'rule' AS rule,
    r->>'kind' AS kind,
    r->>'reason' AS reason,
    max(seq) = (SELECT max(seq) FROM events WHERE type = 'Repaired') AS kept
FROM tried GROUP BY 2, 3, 4 ORDER BY 1;

CREATE VIEW components AS
SELECT
    c->>'id' AS id,
    c->>'name' AS name,
    c->>'kind' AS kind,
    c->>'$.site.file' AS file,
    (c->>'$.site.line')::INTEGER AS line,
    (c->>'dead')::BOOLEAN AS dead
FROM (SELECT unnest(body->'$.components[*]') AS c FROM events WHERE type = 'ComponentsFound');

CREATE VIEW patches AS
SELECT
    p->>'id' AS id,
    p->>'component' AS component,
    p->>'operator' AS operator,
    p->>'change' AS change,
    (p->>'prior')::DOUBLE AS prior
FROM (SELECT unnest(body->'$.patches[*]') AS p FROM events WHERE type = 'PatchesWritten');
