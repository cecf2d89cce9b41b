from core.batch.run_inputs import describe_search
from core.domain.run import RunConfig
from core.domain.settings import Settings


def test_describe_search_stores_settings_under_their_file_keys():
    search = describe_search(RunConfig(Settings(method="oss-hmm", rbf_center_count=30)))
    assert search["settings"] == {"method": "oss-hmm", "rbf_centres": 30}
