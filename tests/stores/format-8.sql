PRAGMA application_id = 1416785507;
PRAGMA user_version = 8;
BEGIN TRANSACTION;
CREATE TABLE access_keys (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "access_keys" VALUES('C69F9FDE369FFCE4074F','{"administrator":false,"created_at":1798948014437,"id":"C69F9FDE369FFCE4074F","origin":{"person":"","token":""},"project":"vision","secret":"951FA5A7A4CB75437759C3FAD15D7414FEE62A79","uid":61001,"user":"61001"}');
CREATE TABLE audit (
        number INTEGER PRIMARY KEY, owner TEXT NOT NULL, document TEXT NOT NULL
      );
INSERT INTO "audit" VALUES(1,'root','{"action":"createDepartment","at":1798948014388,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(2,'root','{"action":"createProject","at":1798948014395,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(3,'root','{"action":"addMember","at":1798948014403,"changed":["vision"],"details":"","fingerprint":"","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "audit" VALUES(4,'root','{"action":"addMember","at":1798948014410,"changed":["vision"],"details":"","fingerprint":"","target":"vision @61050","user":"root"}');
INSERT INTO "audit" VALUES(5,'root','{"action":"setPrice","at":1798948014416,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(6,'root','{"action":"grantCredits","at":1798948014423,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"","target":"vision","user":"root"}');
INSERT INTO "audit" VALUES(7,'root','{"action":"createToken","at":1798948014430,"changed":["token-abde240164fa"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(8,'root','{"action":"createAccessKey","at":1798948014437,"changed":["C69F9FDE369FFCE4074F"],"details":"{\"user\":\"61001\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(9,'root','{"action":"createJob","at":1798948014444,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(10,'root','{"action":"createJob","at":1798948014485,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(11,'root','{"action":"createInstance","at":1798948014531,"changed":["i-77dfc374"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(12,'root','{"action":"setPrice","at":1798948014539,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"","target":"a100-40gb","user":"root"}');
INSERT INTO "audit" VALUES(13,'root','{"action":"allocateGpu","at":1798948014546,"changed":["fgpu-16173d25"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"","target":"","user":"root"}');
INSERT INTO "audit" VALUES(14,'root','{"action":"drainNode","at":1798948014553,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE commands (id BIGINT PRIMARY KEY, last_id BIGINT NOT NULL, document TEXT NOT NULL);
CREATE TABLE costs (
        job BIGINT NOT NULL, instance TEXT NOT NULL, amount BIGINT NOT NULL,
        PRIMARY KEY (job, instance)
      ) WITHOUT ROWID;
INSERT INTO "costs" VALUES(1,'',100000);
CREATE TABLE departments (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "departments" VALUES('lab','{"created_at":1798948014388,"limit":null,"name":"lab","quota":2000,"weight":1000}');
CREATE TABLE gpus (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "gpus" VALUES('fgpu-16173d25','{"bytes":8589934592,"card":"","created_at":1798948014546,"delete_with_instance":false,"generation":"v5","id":"fgpu-16173d25","identity":{"gid":0,"groups":[],"uid":0},"instance":"","kind":"share","limits":{"generations":["v5","v6"],"most_bytes":268435456000,"most_vcpus":35},"milligpus":200,"model":"nvidia-a100-40gb","ordered_as":"","profile":null,"project":"vision","state":"allocated","tags":{},"user":"root","zone":"local"}');
CREATE TABLE history (
        step BIGINT NOT NULL, at BIGINT NOT NULL, subject TEXT NOT NULL,
        readings BIGINT NOT NULL, allocated BIGINT NOT NULL, memory BIGINT NOT NULL,
        timed_readings BIGINT NOT NULL, busy BIGINT NOT NULL,
        PRIMARY KEY (step, at, subject)
      ) WITHOUT ROWID;
CREATE TABLE images (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE instances (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "instances" VALUES('i-77dfc374','{"changed_at":1798948014531,"chore":null,"command":[],"context":"15b9c804bc7b608629986610e12cb2d3","created_at":1798948014531,"dedicated":false,"enclosure":{"disk_bytes":0,"first_id":1879048192,"hostname":"dev","image":null,"instance":"i-77dfc374","limits":{"megabits":0,"packets":0,"queues":null},"local_disks":[],"network_function":"","ports":[],"ssh_keys":"","stands_in":false,"user_data":"","uses_entrypoint":false,"variables":[],"volumes":[]},"home":"/","id":"i-77dfc374","identity":{"gid":0,"groups":[],"uid":0},"lacks_disks":false,"last_run":null,"name":"dev","next_size":null,"project":"default","protected":false,"run":null,"sequel":"stop","size":{"bytes":4294967296,"generation":"v5","gpu":{"bytes":null,"limits":{"generations":[],"most_bytes":null,"most_vcpus":null},"mig":null,"model":"","vgpu":null},"gpus":0,"guest":{"advised_disk_bytes":null,"always_tells_of_driver":false,"driver":null,"driver_notes":[],"has_sriov":false,"least_disk_bytes":null,"operating_systems":[]},"local_disk_bytes":0,"local_disks":0,"name":"cpu","needs_nvlink":false,"network":{"megabits":0,"packets":0,"queues":null},"resizable":true,"style":"automatic","vcpus":1},"snapshots":{},"state":"stopped","tags":{},"trouble":null,"user":"root","vm":{"client_token":"","launch_number":0,"on_stop":"stop","performance":"high","request_hash":"","reservation":""},"zone":"local"}');
CREATE TABLE jobs (
        id       BIGINT PRIMARY KEY,
        project  TEXT NOT NULL,
        uid      BIGINT NOT NULL,
        owner    TEXT NOT NULL,
        name     TEXT NOT NULL,
        finished INTEGER NOT NULL,
        document TEXT NOT NULL
      , instance TEXT NOT NULL DEFAULT '', state TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,'vision',0,'root','first',1,'{"after":[],"alerts":[],"attached":true,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":2290089984,"dedicated":false,"millicpus":800,"node":"demo","slices":[{"bytes":4294967296,"card":"GPU-d0a7b80a-4ff2-4f2a-6045-dda562731626","compute":null,"kind":"share","milligpus":100,"model":"nvidia-a100-40gb","partition":null,"vgpu":null}],"spare_millicpus":400},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":28444,"resumed_at":null,"started_at":1798948014444},"claim":null,"cleared_node":null,"command":["true"],"context":"0776462a5e951c81cbb97278d964b2b4","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":1,"identity":{"gid":0,"groups":[],"uid":0},"name":"first","outcome":{"at":1798948014472,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"vision","request":{"bytes":null,"gpu_bytes":4294967296,"gpu_compute":null,"gpu_model":null,"gpus":1,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":86400000,"vgpu":null},"stop":null,"submitted_at":1798948014444,"task":null,"ticket":null,"user":"root"}','','succeeded');
INSERT INTO "jobs" VALUES(2,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":28485,"resumed_at":null,"started_at":1798948014485},"claim":null,"cleared_node":null,"command":["true"],"context":"60a5eb74968decf4e5ec107c1fde5815","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":2,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798948014520,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798948014485,"task":{"array":{"first":2,"last":3},"index":0,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded');
INSERT INTO "jobs" VALUES(3,'default',0,'root','',1,'{"after":[],"alerts":[],"attached":false,"attempt":{"backfill":null,"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","grant":{"bytes":4294967296,"dedicated":false,"millicpus":1000,"node":"demo","slices":[],"spare_millicpus":0},"is_bound":true,"number":1,"pause":null,"pause_failure":"","pause_steps":0,"paused_ms":0,"pod_uid":"","port":28486,"resumed_at":null,"started_at":1798948014485},"claim":null,"cleared_node":null,"command":["true"],"context":"60a5eb74968decf4e5ec107c1fde5815","directory":"/","earlier":[],"enclosure":null,"gang":null,"home":"/root","id":3,"identity":{"gid":0,"groups":[],"uid":0},"name":"","outcome":{"at":1798948014520,"exit_code":0,"kept_folder":"","message":"","reason":"exited"},"output":"","pod":null,"project":"default","request":{"bytes":null,"gpu_bytes":null,"gpu_compute":null,"gpu_model":null,"gpus":0,"grace_ms":10000,"may_pause":true,"mig":null,"millicpus":null,"preemptible":true,"priority":0,"requeue":true,"size":null,"strict_compute":false,"takes_any_device":false,"terms":"","time_limit_ms":null,"vgpu":null},"stop":null,"submitted_at":1798948014485,"task":{"array":{"first":2,"last":3},"index":1,"most_at_once":null},"ticket":null,"user":"root"}','','succeeded');
CREATE TABLE ledger (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, at BIGINT NOT NULL, day TEXT NOT NULL,
        holder TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        milligpus BIGINT NOT NULL, use TEXT NOT NULL, size TEXT NOT NULL, seconds BIGINT NOT NULL,
        per_hour BIGINT NOT NULL, amount BIGINT NOT NULL, balance BIGINT,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL, note TEXT NOT NULL
      );
INSERT INTO "ledger" VALUES(1,'grant',1798948014423,'2027-01-03','','vision','root','',0,'active','',0,0,500000000,500000000,0,0,0,'start');
INSERT INTO "ledger" VALUES(2,'charge',1798948014444,'2027-01-03','job-1.1','vision','root','nvidia-a100-40gb',100,'active','',1,360000000,-100000,499900000,0,0,0,'');
CREATE TABLE logins (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE notices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "notices" VALUES('2027-01-03T03:46:54.444Z/vision/credits-low','{"at":1798948014444,"event":"credits-low","id":"2027-01-03T03:46:54.444Z/vision/credits-low","left_ms":5000000,"message":"project \"vision\" will run out of credits within 1d, and its GPU work will stop.\nIt has 500, which lasts 1h23m20s at 360 an hour. Ask an administrator for more: tranche credits grant vision AMOUNT","project":"vision"}');
CREATE TABLE people (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE prices (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T03:46:54.416Z','{"from":1798948014416,"per_hour":3600000000,"reserved_per_hour":1800000000,"subject":"nvidia-a100-40gb"}');
INSERT INTO "prices" VALUES('nvidia-a100-40gb 2027-01-03T03:46:54.539Z','{"from":1798948014539,"per_hour":0,"reserved_per_hour":0,"subject":"nvidia-a100-40gb"}');
CREATE TABLE projects (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "projects" VALUES('default','{"budget":null,"closed":false,"created_at":0,"default_time_ms":null,"department":null,"disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":null,"max_time_ms":null,"members":[],"model_limits":{},"name":"default","priority":0,"quota":null,"recent_use":{"at":1798948014520,"gpus":0.0},"weight":1000}');
INSERT INTO "projects" VALUES('vision','{"budget":{"milligpu_ms":360000000000,"period":"week"},"closed":false,"created_at":1798948014395,"default_time_ms":null,"department":"lab","disk_quota_bytes":null,"former":[],"idle_time_ms":null,"limit":2000,"max_time_ms":86400000,"members":[{"id":61001,"joined":0,"limit":500,"manages":false,"name":"61001","through":[]},{"id":61050,"joined":1,"limit":null,"manages":false,"name":"@61050","through":[]}],"model_limits":{},"name":"vision","priority":0,"quota":1000,"recent_use":{"at":1798948014472,"gpus":3.2090146762087103e-09},"weight":1000}');
CREATE TABLE purses (project TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "purses" VALUES('vision','{"balance":499900000,"by_day":{"2027-01-03":100000},"imported":{},"project":"vision","warned":{"credits":86400000}}');
CREATE TABLE receipts (id TEXT PRIMARY KEY, at BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "receipts" VALUES('762a4a650c6fd8ee2722ce11fa39c45197064767f33ebddfb7214bc56fd23bd3',1798948014388,'{"action":"createDepartment","at":1798948014388,"changed":["lab"],"details":"{\"name\":\"lab\",\"quota\":\"2\"}","fingerprint":"2e15a9962ed9cdeec71500b72a5256c4f75c410e752ee1fd6079ca6218959d0e","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('d9f6e9f23be2c7a5215af73b6539a3637d33d94596f4fc577aba87aa9c9fa6b7',1798948014395,'{"action":"createProject","at":1798948014395,"changed":["vision"],"details":"{\"department\":\"lab\",\"gpu_hours\":\"100/week\",\"limit\":\"2\",\"max_time\":\"1d\",\"name\":\"vision\",\"quota\":\"1\"}","fingerprint":"8727802ceca4649fb3f123d10cc1026c33f9d785ae62a47cf047be107e97df63","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('8d32296cfe39079100a368c43bdf6fb83f4403ea2731380c28e9424b299d5065',1798948014403,'{"action":"addMember","at":1798948014403,"changed":["vision"],"details":"","fingerprint":"07ee9a9ac3e5493e2c63073f1b54f938d47475bd585c7ec9d702445ef6ed86c6","target":"vision 61001 limit=0.5","user":"root"}');
INSERT INTO "receipts" VALUES('5401d0e3ab78265702eaba935ad74c1867065014399f3905cfd8a0ae606141e8',1798948014410,'{"action":"addMember","at":1798948014410,"changed":["vision"],"details":"","fingerprint":"1342832e98b3eb51ba586c33025b295bba0b39a762b1218271b6d26cf8db0d2b","target":"vision @61050","user":"root"}');
INSERT INTO "receipts" VALUES('64bbe761417df69e052eb8cad324e9f7887fd64c5c2def768242fa7e76c050f8',1798948014416,'{"action":"setPrice","at":1798948014416,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"3600\"}","fingerprint":"7b7632ac83b68c42fbe5fc4a7144c6ce1ac233f3dc6a6e795be82fc380522079","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('b16b66e8d78ecc0b198c9d202d82b61fa002bb451d4d792d890fe5fec9ae20bf',1798948014423,'{"action":"grantCredits","at":1798948014423,"changed":["vision"],"details":"{\"amount\":\"500\",\"note\":\"start\"}","fingerprint":"260acda4b3098059093326c3b23ba26e85827ba937c7cdcf58f93b8fa2ce0c98","target":"vision","user":"root"}');
INSERT INTO "receipts" VALUES('34ea36cf73fe3c4f4e50fb0ef99c93cfa3ef815aea97d7fe046c33a8b086f062',1798948014430,'{"action":"createToken","at":1798948014430,"changed":["token-abde240164fa"],"details":"{\"administrator\":false,\"user\":\"61001\"}","fingerprint":"2f7f5dc7cc7a6ae027531f7c567ed01706faa8c76217c7c25bd351ba1ef014f9","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('19d745093e149a25da0366e84c7895a2f7d96190466697dd718eb0ee7be4f8a6',1798948014437,'{"action":"createAccessKey","at":1798948014437,"changed":["C69F9FDE369FFCE4074F"],"details":"{\"user\":\"61001\"}","fingerprint":"77c96a09c23fdc43d2de61761098bc78389b373bd4483315e46452728812a516","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('7cd1cb443df2aed92571c91af9482e3540c40aa63e02c3aa375cbae4782bd485',1798948014444,'{"action":"createJob","at":1798948014444,"changed":["job-1"],"details":"{\"attached\":true,\"directory\":\"/\",\"gpu_memory\":\"4GiB\",\"name\":\"first\",\"no_wait\":false,\"project\":\"vision\"}","fingerprint":"d75059b06ee06b22b4e60798871b6de9d852a2159c975a4b610d91ce2b35e5ce","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('7f7f02ac99fd22960f5af4310315e6308cfc81cffcd9aaf1326e1990d62acf37',1798948014485,'{"action":"createJob","at":1798948014485,"changed":["job-2","job-3"],"details":"{\"array\":\"0-1\",\"attached\":false,\"directory\":\"/\",\"gpus\":0,\"no_wait\":false}","fingerprint":"0bed0a1ff8544e836c824a473d9ddfbf6b65f4f1562d23f56ad9ebdab2ddf1d9","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('f4df202a02b4cd7c8b130949706e5c301586e323a5c8585b015af1457ce62837',1798948014531,'{"action":"createInstance","at":1798948014531,"changed":["i-77dfc374"],"details":"{\"dedicated\":false,\"home\":\"/\",\"name\":\"dev\",\"stopped\":true}","fingerprint":"e27ed303ac16703b65b456f2e9f4217a5187132ae6d5f1fefb4236909f550326","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('b5620af7d673360170a3520850b8730dc49f0ee6387defff16b54771960935fd',1798948014539,'{"action":"setPrice","at":1798948014539,"changed":["nvidia-a100-40gb"],"details":"{\"credits_per_hour\":\"0\"}","fingerprint":"90505f3cb71b6ee7f40f451c04913565e04b35c9737d7660029864d4e261c297","target":"a100-40gb","user":"root"}');
INSERT INTO "receipts" VALUES('e18f5b6e3dffc16cbf22598d665ba5fd51885617adf3166eaa402805d293cf21',1798948014546,'{"action":"allocateGpu","at":1798948014546,"changed":["fgpu-16173d25"],"details":"{\"delete_with_instance\":false,\"gpu_memory\":\"8GiB\",\"model\":\"a100-40gb\",\"project\":\"vision\"}","fingerprint":"ce1b2131e53cf90cc73b44d7e1800f8414bf7776169bedc88117a7f3c0b69d43","target":"","user":"root"}');
INSERT INTO "receipts" VALUES('ce016d998b32a87a2b9c27dda5fcb2ea87cae1feb0c4b26da2f8daee01506d8b',1798948014553,'{"action":"drainNode","at":1798948014553,"changed":["GPU-e398477f-afe4-fe5c-5142-b124f015a2af"],"details":"","fingerprint":"da51ea33d1daed9bd5a77e8c14a39e04c5decea452f47fb550adf08879f8b7b2","target":"demo card=1 reason=fan","user":"root"}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "settings" VALUES('guard_proved_for','{"key":"guard_proved_for","value":"0b979d89cf905b0abf26493c842c9f5d9030d9938c403a0dae432ed7bd3d30e4"}');
INSERT INTO "settings" VALUES('first_id uid 0','{"key":"first_id uid 0","value":"1879048192"}');
INSERT INTO "settings" VALUES('last_id','{"key":"last_id","value":"16173d25"}');
CREATE TABLE tabs (holder TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tabs" VALUES('fgpu-16173d25','{"boot_id":"26a76eb1-92f6-4f7e-b445-d1a7c3a98ab1","carry":0,"holder":"fgpu-16173d25","measured":{"busy":0,"timed":0,"used":0},"seen_ms":0,"since":1798948014546,"terms":{"instance":"","milligpus":200,"model":"nvidia-a100-40gb","parts":1,"project":"vision","size":"","use":"reserved","user":"root"},"uptime_ms":8739514}');
CREATE TABLE tokens (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "tokens" VALUES('token-abde240164fa','{"administrator":false,"created_at":1798948014430,"expires_at":1806724014430,"hash":"ee1f49f783949bc4329f4366f5298b70822292de646669702c6c350405560f56","id":"token-abde240164fa","last_used_at":null,"origin":{"person":"","token":""},"uid":61001,"user":"61001"}');
CREATE TABLE upkeep (subject TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "upkeep" VALUES('GPU-e398477f-afe4-fe5c-5142-b124f015a2af','{"drained":"drained by root: fan","heard_until":0,"last_strike":0,"strikes":0,"subject":"GPU-e398477f-afe4-fe5c-5142-b124f015a2af","verdict":null}');
CREATE TABLE usage (
        day TEXT NOT NULL, project TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL,
        active BIGINT NOT NULL, reserved BIGINT NOT NULL,
        used BIGINT NOT NULL, busy BIGINT NOT NULL, timed BIGINT NOT NULL,
        active_credits BIGINT NOT NULL, reserved_credits BIGINT NOT NULL,
        PRIMARY KEY (day, project, owner, model)
      ) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2027-01-03','vision','root','nvidia-a100-40gb',100000,0,0,0,0,100000,0);
CREATE INDEX unfinished_jobs ON jobs (id) WHERE finished = 0;
CREATE INDEX named_jobs ON jobs (name, id) WHERE name <> '';
CREATE INDEX ledger_of_projects ON ledger (project, number);
CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
CREATE TRIGGER ledger_is_not_cut BEFORE DELETE ON ledger
        BEGIN SELECT RAISE(ABORT, 'the ledger is only added to'); END;
CREATE INDEX jobs_of_projects ON jobs (project, id);
CREATE INDEX jobs_of_uids ON jobs (uid, id);
CREATE INDEX jobs_of_owners ON jobs (owner, id);
CREATE INDEX receipts_by_age ON receipts (at);
COMMIT;
