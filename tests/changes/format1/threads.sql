PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    turns INTEGER NOT NULL,
    updated INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO threads VALUES('first','Capitalize the first line',2,1799333921318);
INSERT INTO threads VALUES('second','Update the script',3,1799333921705);
CREATE TABLE events (
    thread TEXT NOT NULL,
    seq INTEGER NOT NULL,
    json TEXT NOT NULL,
    pieces TEXT,
    UNIQUE (thread, seq)
);
INSERT INTO events VALUES('first',1,'{"type":"turnStarted","threadId":"first","turn":1,"op":{"type":"prompt","text":"Capitalize the first line","mode":"agent","worker":null,"model":null,"selections":[],"images":[],"replacesTurn":null}}',NULL);
INSERT INTO events VALUES('first',2,'{"type":"routed","nextWorker":"coder_agent","reasoning":"The coder starts.","byModel":false}',NULL);
INSERT INTO events VALUES('first',3,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('first',4,'{"type":"usage","usage":{"inputTokens":532,"cachedTokens":0,"outputTokens":13,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('first',5,'{"type":"toolStarted","call":"call_1","name":"edit_file","subject":"a.txt","effect":"write","arguments":{"path":"a.txt","old_text":"one","new_text":"ONE"}}',NULL);
INSERT INTO events VALUES('first',6,'{"type":"fileChanged","call":"call_1","diff":{"path":"a.txt","kind":"modified","unified":"--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n-one\n+ONE\n two\n three\n","added":1,"removed":1}}',NULL);
INSERT INTO events VALUES('first',7,'{"type":"toolFinished","call":"call_1","failed":false,"summary":"+1 -1","output":"--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n-one\n+ONE\n two\n three\n"}',NULL);
INSERT INTO events VALUES('first',8,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('first',12,'{"type":"textDelta","text":"Capitalized the first line."}','[11,4,6,6]');
INSERT INTO events VALUES('first',13,'{"type":"usage","usage":{"inputTokens":608,"cachedTokens":0,"outputTokens":7,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('first',14,'{"type":"workerFinished","worker":"coder_agent","workerOutputs":{"coder_agent":{"summary":"Capitalized the first line.","generated_code":"--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n-one\n+ONE\n two\n three\n","execution_status":"unverified","files_modified":["a.txt"],"commands_run":[]}}}',NULL);
INSERT INTO events VALUES('first',15,'{"type":"routed","nextWorker":"FINISH","reasoning":"The worker ended with nothing failing.","byModel":false}',NULL);
INSERT INTO events VALUES('first',16,'{"type":"finished","outcome":{"ending":"done","status":"unverified","message":null,"filesModified":["a.txt"]}}',NULL);
INSERT INTO events VALUES('first',17,'{"type":"turnStarted","threadId":"first","turn":2,"op":{"type":"prompt","text":"Create two files","mode":"agent","worker":null,"model":null,"selections":[],"images":[],"replacesTurn":null}}',NULL);
INSERT INTO events VALUES('first',18,'{"type":"routed","nextWorker":"coder_agent","reasoning":"The coder starts.","byModel":false}',NULL);
INSERT INTO events VALUES('first',19,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('first',20,'{"type":"usage","usage":{"inputTokens":635,"cachedTokens":0,"outputTokens":11,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('first',21,'{"type":"toolStarted","call":"call_2","name":"write_file","subject":"new/deep/b.txt","effect":"write","arguments":{"path":"new/deep/b.txt","content":"b\n"}}',NULL);
INSERT INTO events VALUES('first',22,'{"type":"fileChanged","call":"call_2","diff":{"path":"new/deep/b.txt","kind":"created","unified":"--- /dev/null\n+++ b/new/deep/b.txt\n@@ -0,0 +1,1 @@\n+b\n","added":1,"removed":0}}',NULL);
INSERT INTO events VALUES('first',23,'{"type":"toolFinished","call":"call_2","failed":false,"summary":"+1 -0","output":"Wrote new/deep/b.txt (1 line).\n"}',NULL);
INSERT INTO events VALUES('first',24,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('first',25,'{"type":"usage","usage":{"inputTokens":700,"cachedTokens":0,"outputTokens":11,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('first',26,'{"type":"toolStarted","call":"call_3","name":"write_file","subject":"new/deep/c.txt","effect":"write","arguments":{"path":"new/deep/c.txt","content":"c\n"}}',NULL);
INSERT INTO events VALUES('first',27,'{"type":"fileChanged","call":"call_3","diff":{"path":"new/deep/c.txt","kind":"created","unified":"--- /dev/null\n+++ b/new/deep/c.txt\n@@ -0,0 +1,1 @@\n+c\n","added":1,"removed":0}}',NULL);
INSERT INTO events VALUES('first',28,'{"type":"toolFinished","call":"call_3","failed":false,"summary":"+1 -0","output":"Wrote new/deep/c.txt (1 line).\n"}',NULL);
INSERT INTO events VALUES('first',29,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('first',32,'{"type":"textDelta","text":"Created both files."}','[7,5,7]');
INSERT INTO events VALUES('first',33,'{"type":"usage","usage":{"inputTokens":766,"cachedTokens":0,"outputTokens":5,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('first',34,'{"type":"workerFinished","worker":"coder_agent","workerOutputs":{"coder_agent":{"summary":"Created both files.","generated_code":"--- /dev/null\n+++ b/new/deep/b.txt\n@@ -0,0 +1,1 @@\n+b\n--- /dev/null\n+++ b/new/deep/c.txt\n@@ -0,0 +1,1 @@\n+c\n","execution_status":"unverified","files_modified":["new/deep/b.txt","new/deep/c.txt"],"commands_run":[]}}}',NULL);
INSERT INTO events VALUES('first',35,'{"type":"routed","nextWorker":"FINISH","reasoning":"The worker ended with nothing failing.","byModel":false}',NULL);
INSERT INTO events VALUES('first',36,'{"type":"finished","outcome":{"ending":"done","status":"unverified","message":null,"filesModified":["new/deep/b.txt","new/deep/c.txt"]}}',NULL);
INSERT INTO events VALUES('second',1,'{"type":"turnStarted","threadId":"second","turn":1,"op":{"type":"prompt","text":"Update the script","mode":"agent","worker":null,"model":null,"selections":[],"images":[],"replacesTurn":null}}',NULL);
INSERT INTO events VALUES('second',2,'{"type":"routed","nextWorker":"coder_agent","reasoning":"The coder starts.","byModel":false}',NULL);
INSERT INTO events VALUES('second',3,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('second',4,'{"type":"usage","usage":{"inputTokens":530,"cachedTokens":0,"outputTokens":13,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('second',5,'{"type":"toolStarted","call":"call_4","name":"edit_file","subject":"run.sh","effect":"write","arguments":{"path":"run.sh","old_text":"old","new_text":"new"}}',NULL);
INSERT INTO events VALUES('second',6,'{"type":"fileChanged","call":"call_4","diff":{"path":"run.sh","kind":"modified","unified":"--- a/run.sh\n+++ b/run.sh\n@@ -1,1 +1,1 @@\n-echo old\n+echo new\n","added":1,"removed":1}}',NULL);
INSERT INTO events VALUES('second',7,'{"type":"toolFinished","call":"call_4","failed":false,"summary":"+1 -1","output":"--- a/run.sh\n+++ b/run.sh\n@@ -1,1 +1,1 @@\n-echo old\n+echo new\n"}',NULL);
INSERT INTO events VALUES('second',8,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('second',9,'{"type":"usage","usage":{"inputTokens":606,"cachedTokens":0,"outputTokens":9,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('second',10,'{"type":"toolStarted","call":"call_5","name":"run_terminal_command","subject":"echo exit >> run.sh","effect":"execute","arguments":{"command":"echo exit >> run.sh"}}',NULL);
INSERT INTO events VALUES('second',11,'{"type":"toolFinished","call":"call_5","failed":false,"summary":"exit code 0","output":"[exit code 0]\n[run.sh changed after you last saw it, perhaps by a formatter or the user. Read it again before you rely on its text.]"}',NULL);
INSERT INTO events VALUES('second',12,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('second',15,'{"type":"textDelta","text":"Updated the script."}','[7,4,8]');
INSERT INTO events VALUES('second',16,'{"type":"usage","usage":{"inputTokens":700,"cachedTokens":0,"outputTokens":5,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('second',17,'{"type":"workerFinished","worker":"coder_agent","workerOutputs":{"coder_agent":{"summary":"Updated the script.","generated_code":"--- a/run.sh\n+++ b/run.sh\n@@ -1,1 +1,1 @@\n-echo old\n+echo new\n","execution_status":"unverified","files_modified":["run.sh"],"commands_run":["echo exit >> run.sh"]}}}',NULL);
INSERT INTO events VALUES('second',18,'{"type":"routed","nextWorker":"FINISH","reasoning":"The worker ended with nothing failing.","byModel":false}',NULL);
INSERT INTO events VALUES('second',19,'{"type":"finished","outcome":{"ending":"done","status":"unverified","message":null,"filesModified":["run.sh"]}}',NULL);
INSERT INTO events VALUES('second',20,'{"type":"turnStarted","threadId":"second","turn":2,"op":{"type":"prompt","text":"/remember Deploys go through the blue cluster","mode":"agent","worker":null,"model":null,"selections":[],"images":[],"replacesTurn":null}}',NULL);
INSERT INTO events VALUES('second',21,'{"type":"finished","outcome":{"ending":"done","status":"unverified","message":"Remembered: Deploys go through the blue cluster","filesModified":[]}}',NULL);
INSERT INTO events VALUES('second',22,'{"type":"turnStarted","threadId":"second","turn":3,"op":{"type":"prompt","text":"Print the system name","mode":"agent","worker":null,"model":null,"selections":[],"images":[],"replacesTurn":null}}',NULL);
INSERT INTO events VALUES('second',23,'{"type":"routed","nextWorker":"coder_agent","reasoning":"The coder starts.","byModel":false}',NULL);
INSERT INTO events VALUES('second',24,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('second',25,'{"type":"usage","usage":{"inputTokens":726,"cachedTokens":0,"outputTokens":5,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('second',26,'{"type":"toolStarted","call":"call_6","name":"run_terminal_command","subject":"uname","effect":"execute","arguments":{"command":"uname"}}',NULL);
INSERT INTO events VALUES('second',27,'{"type":"asked","id":"f2f42592a07c","question":{"kind":"command","text":"Run `uname` without a sandbox?","detail":null,"diff":null,"always":"run `uname ...` in this project"}}',NULL);
INSERT INTO events VALUES('second',28,'{"type":"answered","id":"f2f42592a07c","answer":"always"}',NULL);
INSERT INTO events VALUES('second',29,'{"type":"toolOutput","call":"call_6","text":"Linux\n"}',NULL);
INSERT INTO events VALUES('second',30,'{"type":"toolFinished","call":"call_6","failed":false,"summary":"exit code 0","output":"Linux\n[exit code 0]"}',NULL);
INSERT INTO events VALUES('second',31,'{"type":"generating","model":"scripted"}',NULL);
INSERT INTO events VALUES('second',35,'{"type":"textDelta","text":"Printed the system name."}','[7,4,7,6]');
INSERT INTO events VALUES('second',36,'{"type":"usage","usage":{"inputTokens":788,"cachedTokens":0,"outputTokens":6,"cost":null},"window":32768}',NULL);
INSERT INTO events VALUES('second',37,'{"type":"workerFinished","worker":"coder_agent","workerOutputs":{"coder_agent":{"summary":"Printed the system name.","generated_code":"","execution_status":"unverified","files_modified":[],"commands_run":["uname"]}}}',NULL);
INSERT INTO events VALUES('second',38,'{"type":"routed","nextWorker":"FINISH","reasoning":"The worker ended with nothing failing.","byModel":false}',NULL);
INSERT INTO events VALUES('second',39,'{"type":"finished","outcome":{"ending":"done","status":"unverified","message":null,"filesModified":[]}}',NULL);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    json TEXT NOT NULL
);
INSERT INTO messages VALUES(1,'first',0,0,'{"role":"system","text":"You are Kairo, a coding agent working in the user''s project. Use the tools to read before you edit, make the smallest change that does the job, and run the tests after it. Paths are relative to the project. End with a short, honest answer."}');
INSERT INTO messages VALUES(2,'first',0,1,'{"role":"user","text":"Capitalize the first line","keep":[{"request":"Capitalize the first line"}]}');
INSERT INTO messages VALUES(3,'first',0,1,'{"role":"assistant","text":"","toolCalls":[{"id":"call_1","name":"edit_file","arguments":"{\"path\":\"a.txt\",\"old_text\":\"one\",\"new_text\":\"ONE\"}"}]}');
INSERT INTO messages VALUES(4,'first',0,1,'{"role":"tool","text":"--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n-one\n+ONE\n two\n three\n","answers":{"id":"call_1","name":"edit_file","failed":false}}');
INSERT INTO messages VALUES(5,'first',0,1,'{"role":"assistant","text":"Capitalized the first line."}');
INSERT INTO messages VALUES(6,'first',0,2,'{"role":"user","text":"Create two files","keep":[{"request":"Create two files"}]}');
INSERT INTO messages VALUES(7,'first',0,2,'{"role":"assistant","text":"","toolCalls":[{"id":"call_2","name":"write_file","arguments":"{\"path\":\"new/deep/b.txt\",\"content\":\"b\\n\"}"}]}');
INSERT INTO messages VALUES(8,'first',0,2,'{"role":"tool","text":"Wrote new/deep/b.txt (1 line).\n","answers":{"id":"call_2","name":"write_file","failed":false}}');
INSERT INTO messages VALUES(9,'first',0,2,'{"role":"assistant","text":"","toolCalls":[{"id":"call_3","name":"write_file","arguments":"{\"path\":\"new/deep/c.txt\",\"content\":\"c\\n\"}"}]}');
INSERT INTO messages VALUES(10,'first',0,2,'{"role":"tool","text":"Wrote new/deep/c.txt (1 line).\n","answers":{"id":"call_3","name":"write_file","failed":false}}');
INSERT INTO messages VALUES(11,'first',0,2,'{"role":"assistant","text":"Created both files."}');
INSERT INTO messages VALUES(12,'second',0,0,'{"role":"system","text":"You are Kairo, a coding agent working in the user''s project. Use the tools to read before you edit, make the smallest change that does the job, and run the tests after it. Paths are relative to the project. End with a short, honest answer."}');
INSERT INTO messages VALUES(13,'second',0,1,'{"role":"user","text":"Update the script","keep":[{"request":"Update the script"}]}');
INSERT INTO messages VALUES(14,'second',0,1,'{"role":"assistant","text":"","toolCalls":[{"id":"call_4","name":"edit_file","arguments":"{\"path\":\"run.sh\",\"old_text\":\"old\",\"new_text\":\"new\"}"}]}');
INSERT INTO messages VALUES(15,'second',0,1,'{"role":"tool","text":"--- a/run.sh\n+++ b/run.sh\n@@ -1,1 +1,1 @@\n-echo old\n+echo new\n","answers":{"id":"call_4","name":"edit_file","failed":false}}');
INSERT INTO messages VALUES(16,'second',0,1,'{"role":"assistant","text":"","toolCalls":[{"id":"call_5","name":"run_terminal_command","arguments":"{\"command\":\"echo exit >> run.sh\"}"}]}');
INSERT INTO messages VALUES(17,'second',0,1,'{"role":"tool","text":"[exit code 0]\n[run.sh changed after you last saw it, perhaps by a formatter or the user. Read it again before you rely on its text.]","answers":{"id":"call_5","name":"run_terminal_command","failed":false}}');
INSERT INTO messages VALUES(18,'second',0,1,'{"role":"assistant","text":"Updated the script."}');
INSERT INTO messages VALUES(19,'second',0,3,'{"role":"user","text":"Print the system name","keep":[{"request":"Print the system name"}]}');
INSERT INTO messages VALUES(20,'second',0,3,'{"role":"assistant","text":"","toolCalls":[{"id":"call_6","name":"run_terminal_command","arguments":"{\"command\":\"uname\"}"}]}');
INSERT INTO messages VALUES(21,'second',0,3,'{"role":"tool","text":"Linux\n[exit code 0]","answers":{"id":"call_6","name":"run_terminal_command","failed":false}}');
INSERT INTO messages VALUES(22,'second',0,3,'{"role":"assistant","text":"Printed the system name."}');
CREATE TABLE notes (
    thread TEXT NOT NULL,
    name TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (thread, name)
) WITHOUT ROWID;
INSERT INTO notes VALUES('first','seen:new/deep/b.txt','{"generation":0,"hash":"9d902f9864f3043dca97e40698eee07a","lines":1}');
INSERT INTO notes VALUES('first','seen:new/deep/c.txt','{"generation":0,"hash":"d1cd1ec45291d06cdde016568971990c","lines":1}');
INSERT INTO notes VALUES('first','tools','["read_file","write_file","edit_file","list_directory","search_code","run_terminal_command","execute_python_code"]');
INSERT INTO notes VALUES('second','tools','["read_file","write_file","edit_file","list_directory","search_code","run_terminal_command","execute_python_code"]');
CREATE INDEX messages_by_epoch ON messages (thread, epoch);
COMMIT;
PRAGMA user_version = 1;
