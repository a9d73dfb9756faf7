#!/usr/bin/env bash
# Fetches what tests and linters need into .tools/, and names the suites that
# will be skipped for want of a program. With CI=true, a missing one is an error.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
mkdir -p .tools
PATH="$PWD/.tools/bin:$PWD/.tools/conda/bin:$PWD/.tools/python/bin:$PATH:/usr/sbin$(printf ':%s' /usr/lib/postgresql/*/bin)"

# Each line: a program, its conda-forge package (or -), and what needs it.
programs='
initdb          postgresql          the Postgres suites
pgbouncer       -                   the Postgres suites through a pooler
sshd            openssh             the SFTP suite
minio           minio-server        the S3 suites
npm             nodejs              the Azure suite
azurite-blob    -                   the Azure suite
fake-gcs-server -                   the Google Cloud Storage suite
mariadbd        -                   the MySQL suites
chromium        -                   the pages of the dashboard
docker-compose  docker-compose      the check of the Compose file
prometheus      prometheus          the alerts of a real fleet
promtool        -                   the tests of the alert rules
helm            kubernetes-helm     the checks of the Helm chart
golangci-lint   golangci-lint=2.12  make lint
'

have() { command -v "$1" >/dev/null; }

fetch_programs() {
	local program package packages=() verb=create
	while read -r program package _; do
		if [[ -n $program && $package != - ]] && ! have "$program"; then packages+=("$package"); fi
	done <<<"$programs"
	if ((${#packages[@]} == 0)) || ! have micromamba; then return; fi
	if [[ -d .tools/conda ]]; then verb=install; fi
	micromamba "$verb" --quiet --yes --prefix "$PWD/.tools/conda" --override-channels --channel conda-forge "${packages[@]}"
}

fetch_emulators() {
	mkdir -p .tools/bin
	have fake-gcs-server || GOBIN="$PWD/.tools/bin" go install github.com/fsouza/fake-gcs-server@v1.56.1
	if ! have azurite-blob && have npm; then
		npm install --silent --no-audit --no-fund --ignore-scripts --prefix .tools/node azurite@3.35.0 &&
			ln -sf ../node/node_modules/.bin/azurite-blob .tools/bin/
	fi
}

# The copy of pyproject.toml records what is installed.
fetch_python() {
	local pip=(.tools/python/bin/python -m pip install --quiet --disable-pip-version-check)
	cmp -s pyproject.toml .tools/python/installed.toml && return
	[[ -d .tools/python ]] || python3 -m venv .tools/python || return
	"${pip[@]}" 'pip>=25.1' && "${pip[@]}" --upgrade --upgrade-strategy eager --group test --group lint && cp pyproject.toml .tools/python/installed.toml
}

# fakesnow needs a DuckDB of its own, and a connector from before version 5.
fetch_fakesnow() {
	[[ -x .tools/fakesnow/bin/uvicorn ]] && return
	python3 -m venv .tools/fakesnow && .tools/fakesnow/bin/python -m pip install --quiet --disable-pip-version-check \
		'fakesnow[server]==0.12.1' 'sqlglot[c]' 'snowflake-connector-python==4.8.*'
}

# Makes a Python of its own for a module: fetch_apart FOLDER MODULE PIP-ARGUMENTS.
fetch_apart() {
	local python=.tools/$1/bin/python
	"$python" -c "import $2" 2>/dev/null && return
	python3 -m venv ".tools/$1" && "$python" -m pip install --quiet --disable-pip-version-check "${@:3}"
}

# The files that barge writes must open in the DuckDB of its first release.
fetch_duckdb1() { fetch_apart duckdb1 duckdb 'duckdb==1.5.*'; }

# Makes a Python that has some packages over those of .tools/python.
fetch_overlay() {
	local python=.tools/$1/bin/python packages='import sysconfig; print(sysconfig.get_path("purelib"))'
	[[ -x $python ]] && return
	python3 -m venv ".tools/$1" && "$python" -m pip install --quiet --disable-pip-version-check "${@:2}" &&
		.tools/python/bin/python -c "$packages" >"$("$python" -c "$packages")/drivers.pth"
}

# The oldest dlt whose scripts barge runs.
fetch_oldest_dlt() { fetch_overlay dlt-oldest --no-deps 'dlt==1.18.1'; }

# Google's libraries stay apart, so that no other test has dlt look for its credentials.
fetch_bigquery() { fetch_overlay bigquery --no-compile 'google-cloud-bigquery==3.47.*'; }

# MongoDB has a folder of its own, since its libraries would hold back those of the other programs.
fetch_mongodb() {
	[[ -x .tools/mongodb/bin/mongod ]] || have mongod ||
		micromamba create --quiet --yes --prefix "$PWD/.tools/mongodb" --override-channels --channel conda-forge mongodb
}

# chdb-core 26.12 fails each mutation that has a subquery: see docs/destinations/clickhouse.md.
fetch_chdb() { fetch_apart chdb chdb --no-compile 'chdb==4.5.*' 'chdb-core==26.11.*'; }

fetch_mcp() { fetch_apart mcp mcp 'mcp==2.4.*'; }

fetch_mysql() {
	[[ -x .tools/mysql/bin/mysqld ]] && return
	have micromamba && micromamba create --quiet --yes --prefix "$PWD/.tools/mysql" --override-channels --channel conda-forge \
		mysql-server=8.4 mysql-client=8.4
}

missing=0
report() {
	echo "$1 is missing: skipping $2" >&2
	missing=1
}

{
	fetch_programs
	fetch_emulators
} &
if ! fetch_python; then
	.tools/python/bin/python -c 'import dlt' 2>/dev/null || rm -rf .tools/python
	report "Python 3.10 or later with dlt" "the comparisons with dlt"
fi
if ! fetch_fakesnow; then
	rm -rf .tools/fakesnow
	report fakesnow "the Snowflake suite"
fi
if ! fetch_bigquery; then
	rm -rf .tools/bigquery
	report "Google's client for BigQuery" "the BigQuery suite"
fi
if ! fetch_duckdb1; then
	rm -rf .tools/duckdb1
	report "DuckDB 1.5" "the tests of DuckDB's file formats"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! fetch_oldest_dlt; then
	rm -rf .tools/dlt-oldest
	report "dlt 1.18" "the scripts under the oldest dlt"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! scripts/kafka.sh; then
	report "Kafka, which needs Java 17 and Maven," "the tests on a real broker"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! scripts/iceberg.sh; then
	report "Iceberg's REST catalog, which needs Java 17 and Maven, or moto or DuckDB's extension," "the heavy tests of Iceberg"
fi
wait
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! fetch_mongodb; then
	report MongoDB "the MongoDB suites"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! fetch_chdb; then
	rm -rf .tools/chdb
	report chdb "the ClickHouse suites"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! fetch_mcp; then
	rm -rf .tools/mcp
	report "MCP's Python client" "its test of barge mcp"
fi
if [[ ${BARGE_TEST_ALL:-} == true ]] && ! fetch_mysql; then
	report "MySQL 8.4" "the suites on MySQL itself"
fi
while read -r program _ purpose; do
	[[ -z $program ]] || have "$program" || report "$program" "$purpose"
done <<<"$programs"

if ((missing)); then
	echo "Install what is missing, or micromamba to have it fetched; see docs/testing.md." >&2
	[[ ${CI:-} != true ]]
fi
