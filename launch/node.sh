# The environment of every command that Ray's launcher runs on a node.
. ~/dist-ea-cluster/settings.sh
export PATH=~/dist-ea-cluster/venv/bin:$PATH

# With statistics off, Ray still reports that they are off. That report goes nowhere.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9

# The address that ssh came in on. Ray would take the one that leads to the internet.
read -r _ _ NODE_ADDRESS _ <<< "$SSH_CONNECTION"

# Ray holds a connection to every worker process.
ulimit -n "$(ulimit -Hn)"
