# A folder that holds no project.
cd ~/tmp
